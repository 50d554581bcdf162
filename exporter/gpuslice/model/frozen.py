"""A mapping that can be part of a frozen, hashable value."""

from collections.abc import Mapping
from typing import Any, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class FrozenMap(dict[K, V]):
    """A dict for speed. Fields declare it as a Mapping, so the type checker refuses changes."""

    __slots__ = ("_hash",)
    _hash: int

    def __hash__(self) -> int:  # type: ignore[override]
        try:
            return self._hash
        except AttributeError:
            self._hash = hash(frozenset(self.items()))
            return self._hash


EMPTY: Mapping[Any, Any] = FrozenMap()

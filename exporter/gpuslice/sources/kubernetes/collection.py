"""A kind of object, and how to decode one straight into the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec

from gpuslice.sources.kubernetes import wire

M = TypeVar("M")

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"

Complain = Callable[[str], None]
"""Told of each object that could not be read."""


@dataclass(frozen=True, slots=True)
class Collection(Generic[M]):
    """Some objects of one kind. `convert` returns None for one that is not worth keeping."""

    path: str
    shape: type[wire.Object]
    convert: Callable[[Any], M | None]
    selector: str = ""

    @property
    def kind(self) -> str:
        return self.shape.__name__.lstrip("_")

    @property
    def query(self) -> dict[str, str]:
        return {"fieldSelector": self.selector} if self.selector else {}

    def read(self, item: wire.Object | msgspec.Raw, complain: Complain) -> tuple[wire.Metadata, M | None]:
        """One strange object is left out, and never stops the rest."""
        try:
            whole: wire.Object = decoder(self.shape).decode(item) if isinstance(item, msgspec.Raw) else item
            return whole.metadata, self.convert(whole)
        except ValueError as error:
            metadata = _identity(item) if isinstance(item, msgspec.Raw) else item.metadata
            complain(f"left out {self.kind} {key_of(metadata)}, which cannot be read: {error}")
            return metadata, None


@cache
def decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def field_is(field: str, value: str) -> str:
    return f"{field}=" + value.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")


def key_of(metadata: wire.Metadata) -> str:
    return f"{metadata.namespace}/{metadata.name}" if metadata.namespace else metadata.name


def _identity(item: msgspec.Raw) -> wire.Metadata:
    try:
        metadata = msgspec.json.decode(item)["metadata"]
        fields = (str(metadata.get(name, "")) for name in ("name", "namespace", "uid", "resourceVersion"))
        return wire.Metadata(*fields)  # type: ignore[arg-type]
    except (KeyError, TypeError, AttributeError):
        return wire.Metadata()

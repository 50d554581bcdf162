"""YAML, to plain values, straight from the parser's events.

PyYAML's own loader first builds a tree of the whole document, which takes some forty times the size of the file. It
also has no limit on depth or on what aliases expand to.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
TOO_DEEP = f"it nests deeper than {MAX_DEPTH} levels"

_Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TYPED = {f"{_TAG}{name}" for name in ("null", "bool", "int", "float")}
_TEXT = {f"{_TAG}{name}" for name in ("str", "binary", "timestamp", "value", "merge")}  # as Kubernetes reads them
_SCALARS = yaml.SafeLoader("")


def parse_yaml(text: str, pack: Callable[[Any], Any] | None = None) -> list[Any]:
    """`pack` replaces each document, or each of its `items`, as soon as that is whole, so that many stay small."""
    return _Reader(text, pack).documents()


class _Pieces:
    """Hands the text to the parser a piece at a time. Given a string, it would encode a copy of all of it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def read(self, size: int) -> str:
        self._position += size
        return self._text[self._position - size : self._position]


class _Reader:
    def __init__(self, text: str, pack: Callable[[Any], Any] | None) -> None:
        self._next = _Parser(_Pieces(text)).get_event
        self._pack = pack
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each anchor's value, and the number of values in that."""
        self._values = 0
        self._aliased = 0

    def documents(self) -> list[Any]:
        found = []
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                document = self._value(event, 0)
                is_object = isinstance(document, dict) and "items" not in document
                found.append(self._pack(document) if self._pack and is_object else document)
        return found

    def _value(self, event: Any, depth: int, pack: Callable[[Any], Any] | None = None) -> Any:
        kind, before = type(event), self._values
        self._values += 1
        if kind is yaml.AliasEvent:
            return self._alias(event)
        value: Any
        if kind is yaml.ScalarEvent:
            value = _scalar(event)
        else:
            if depth >= MAX_DEPTH:
                raise ValueError(TOO_DEEP)
            if event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
                raise _invalid(event, f"the tag {event.tag} is not allowed")
            if event.anchor:
                self._anchors[event.anchor] = None, MAX_ALIASED_VALUES + 1  # An alias from inside would never end.
            value = self._mapping(depth + 1) if kind is yaml.MappingStartEvent else self._sequence(depth + 1, pack)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _invalid(event, f"the alias {event.anchor!r} has no anchor")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise ValueError(f"its YAML aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        return value

    def _sequence(self, depth: int, pack: Callable[[Any], Any] | None) -> list[Any]:
        entries = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            entry = self._value(event, depth)
            entries.append(pack(entry) if pack else entry)
        return entries

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = event.value if type(event) is yaml.ScalarEvent and not event.anchor else self._value(event, depth)
            if not isinstance(key, str):
                raise _invalid(event, "a key must be text")
            if key in own:
                # Keeping the last would drop the first of two dumps that were appended.
                line = event.start_mark.line + 1
                raise ValueError(
                    f"line {line} repeats the key {key!r}; remove one, or put a line of --- between documents"
                )
            value = self._value(self._next(), depth, self._pack if depth == 1 and key == "items" else None)
            if key != "<<":
                own[key] = value
                continue
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _invalid(event, "only mappings can be merged")
                merged |= source
        return merged | own if merged else own


def _scalar(event: Any) -> Any:
    if event.tag is None:
        return _plain(event.value) if event.implicit[0] else event.value
    if event.tag in _TEXT or event.tag == "!":
        return event.value
    if event.tag not in _TYPED:
        raise _invalid(event, f"the tag {event.tag} is not allowed")
    try:
        return _typed(event.tag, event.value)
    except (KeyError, IndexError, ValueError):
        raise _invalid(event, f"{event.value[:60]!r} is no {event.tag.removeprefix(_TAG)}") from None


@lru_cache(maxsize=4096)
def _plain(text: str) -> Any:
    tag = _SCALARS.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    return _typed(tag, text) if tag in _TYPED else text


def _typed(tag: str, text: str) -> Any:
    return _SCALARS.yaml_constructors[tag](_SCALARS, yaml.ScalarNode(tag, text))


def _invalid(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)

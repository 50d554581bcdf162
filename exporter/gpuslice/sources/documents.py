"""JSON and YAML files as people save them. Every file that a user writes is read here."""

import codecs
import json
import re
import sys
from pathlib import Path
from typing import Any

import yaml

from gpuslice.model.errors import GpusliceError
from gpuslice.model.quantity import format_bytes

SMALL_FILE = 2**20
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BETWEEN_JSON = re.compile(r"(?:[\s\ufeff]|---)*+")
_MARK_AT_LINE_START = re.compile("^\ufeff+", re.MULTILINE)
_TOO_DEEP = f"it nests deeper than {MAX_DEPTH} levels"

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_SafeLoader):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    # PyYAML would keep the last, and so drop the first of two dumps that were appended.
                    raise ValueError(
                        f"line {key.start_mark.line + 1} repeats the key {key.value!r}; "
                        "remove one, or put a line of --- between documents"
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# Kubernetes reads both as plain text.
for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)


def read_documents(path: str, max_bytes: int = SMALL_FILE) -> list[Any]:
    """The non-empty documents in a file; "-" is standard input."""
    text = read_text(path, max_bytes)
    try:
        return [document for document in _parse(text) if document is not None]
    except RecursionError:
        problem = _TOO_DEEP
    except json.JSONDecodeError as error:
        if error.pos >= len(text.rstrip()) - 5 or error.msg.startswith("Unterminated"):
            problem = f"the JSON ends early at line {error.lineno}, so the file is truncated; save it again"
        else:
            problem = f"invalid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
    except yaml.MarkedYAMLError as error:
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = f"invalid or truncated YAML{where}: {error.problem}; mend it or save it again"
    except (yaml.YAMLError, ValueError) as error:
        problem = " ".join(str(error).split())
    raise GpusliceError(f"cannot read {path}: {problem}")


def read_text(path: str, max_bytes: int = SMALL_FILE) -> str:
    too_large = GpusliceError(f"cannot read {path}: it is larger than the limit of {format_bytes(max_bytes)}")
    try:
        if path != "-" and Path(path).expanduser().stat().st_size > max_bytes:
            raise too_large
        with sys.stdin.buffer if path == "-" else Path(path).expanduser().open("rb") as file:
            data = bytearray()
            while chunk := file.read(SMALL_FILE):
                data += chunk
                if len(data) > max_bytes:
                    raise too_large
    except OSError as error:
        raise GpusliceError(f"cannot read {path}: {error.strerror}; check the path") from None
    if data.startswith(b"\x1f\x8b"):
        raise GpusliceError(f"cannot read {path}: it is compressed; unpack it with gunzip first")
    encoding = _encoding(bytes(data[:4]))
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise GpusliceError(
            f"cannot read {path}: byte {error.start} is not {encoding.upper()}, so the file is truncated or in "
            "another encoding; save it again as UTF-8"
        ) from None
    # Files that were joined keep each one's byte order mark.
    return _MARK_AT_LINE_START.sub("", text) if "\ufeff" in text else text


def _encoding(start: bytes) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8"


def _parse(text: str) -> list[Any]:
    if text.lstrip()[:1] not in ("{", "["):
        return _parse_yaml(text)
    try:
        return _parse_json(text)
    except json.JSONDecodeError as error:
        if len(text) > SMALL_FILE:
            raise
        try:
            return _parse_yaml(text)  # YAML's flow style starts the same way.
        except yaml.YAMLError:
            raise error from None


def _parse_json(text: str) -> list[Any]:
    decoder = json.JSONDecoder()
    documents: list[Any] = []
    position = 0
    while (between := _BETWEEN_JSON.match(text, position)) and between.end() < len(text):
        document, position = decoder.raw_decode(text, between.end())
        documents.append(document)
    return documents


def _parse_yaml(text: str) -> list[Any]:
    _refuse_bombs(text)
    return list(yaml.load_all(text, _Loader))


def _refuse_bombs(text: str) -> None:
    """Measure depth and alias expansion on the event stream, since libyaml's own recursion can crash the process."""
    anchored: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            values += 1
            anchored[event.anchor] = 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchored[event.anchor] = MAX_ALIASED_VALUES + 1  # an alias from inside would never end
            values += 1
            if len(open_collections) > MAX_DEPTH:
                raise ValueError(_TOO_DEEP)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            anchored[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            size = anchored.get(event.anchor, 1)
            values += size
            aliased += size
            if aliased > MAX_ALIASED_VALUES:
                raise ValueError(f"its YAML aliases expand to more than {MAX_ALIASED_VALUES:,} values")

"""Objects from files that kubectl saved."""

import re
import time
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gpuslice.kinds.kind import Complain, Kind, decode_json, key_of
from gpuslice.model.errors import GpusliceError, Reason, SourceError
from gpuslice.sources.kubernetes.files.forms import SAVE_COMMAND, read_saved

M = TypeVar("M")

MAX_DUMP = 2**30


class _Envelope(msgspec.Struct, rename="camel"):
    """An object or a list, with all but its type left as JSON."""

    kind: Any = None
    api_version: Any = ""
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET


class Dump:
    """Each object stays JSON text until its kind is asked for. As Python values it would take eight times the room."""

    def __init__(self, paths: Sequence[str], max_bytes: int = MAX_DUMP) -> None:
        self.paths = paths
        self.objects: list[tuple[str, msgspec.Raw]] = []
        """Each with its kind, in the files' order."""
        self._by_kind: dict[str, dict[str, list[msgspec.Raw]]] = {}
        """By kind, and then by API version."""
        self._warnings: list[str] = []
        for path in paths:
            for kind, version, item in _objects(read_saved(path, max_bytes, _pack, self._warnings.append), path):
                self.objects.append((kind, item))
                self._by_kind.setdefault(kind, {}).setdefault(version, []).append(item)

    @property
    def saved_at(self) -> float:
        """When the last of the files was written. Standard input is written now."""
        return max(time.time() if path == "-" else Path(path).expanduser().stat().st_mtime for path in self.paths)

    @property
    def kinds(self) -> set[tuple[str, str]]:
        """Each with its API version."""
        return {(kind, version) for kind, versions in self._by_kind.items() for version in versions}

    def has(self, kind: Kind[Any]) -> bool:
        return any(_is_read(kind, version) for version in self._versions(kind))

    def _versions(self, kind: Kind[Any]) -> dict[str, list[msgspec.Raw]]:
        return {version: items for version, items in self._by_kind.get(kind.name, {}).items() if _is_of(kind, version)}

    def list_all(self, kind: Kind[M], complain: Complain) -> tuple[M, ...]:
        """Where files overlap, the last copy of an object counts."""
        while self._warnings:
            complain(self._warnings.pop(0))
        for written, versions in self._by_kind.items():
            if written != kind.name and _letters(written) == kind.name.lower():
                complain(f"left out {sum(map(len, versions.values()))} of kind {written!r}; it is spelled {kind.name}")
        objects: dict[str, M | None] = {}
        for version, items in self._versions(kind).items():
            if not _is_read(kind, version):
                complain(f"left out {len(items)} of kind {kind.name} in {version}; only {kind.api_version} is read")
                continue
            for item in items:
                metadata, value = kind.read(item, complain)
                if metadata.name:
                    objects[key_of(metadata)] = value
                elif value is not None:
                    complain(f"left out a {kind.name} that has no metadata.name")
        if not self.has(kind):
            raise SourceError(f"the file has no {kind.name} objects", Reason.MISSING)
        return tuple(value for value in objects.values() if value is not None)


def _is_of(kind: Kind[Any], version: str) -> bool:
    """Several API groups have a Job, a PodGroup or a Workload. A file that is written by hand may name no group."""
    group = version.rpartition("/")[0]
    return group == kind.group or not (kind.custom or "." in group)


def _is_read(kind: Kind[Any], version: str) -> bool:
    """DRA's beta versions have other shapes."""
    return not (kind.group == "resource.k8s.io" and version.startswith(kind.group) and version != kind.api_version)


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", unicodedata.normalize("NFKC", text).lower())


def _pack(value: Any) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value)).copy()  # The copy drops the encoder's spare room.


def _objects(documents: list[Any], path: str) -> Iterator[tuple[str, str, msgspec.Raw]]:
    no_object = GpusliceError(
        f"{path} holds something that is not a Kubernetes object, as it has no `kind`; "
        f"give a manifest, or save the cluster with `{SAVE_COMMAND}`"
    )
    try:
        pending = [(each if isinstance(each, msgspec.Raw) else _pack(each), "", "") for each in reversed(documents)]
    except (RecursionError, UnicodeEncodeError) as error:
        raise GpusliceError(f"cannot read {path}: {error}; save it again with `{SAVE_COMMAND}`") from None
    shape = _Envelope | list[msgspec.Raw]
    while pending:
        item, list_kind, list_version = pending.pop()
        try:
            found = decode_json(item, shape)
        except msgspec.ValidationError:
            raise no_object from None
        if isinstance(found, list):
            pending += [(each, list_kind, list_version) for each in reversed(found)]
            continue
        kind = found.kind or list_kind
        if found.items is not msgspec.UNSET:
            # kubectl writes a list's kind after its items, so YAML that was cut short is valid but lacks it.
            if not isinstance(kind, str) or not kind.endswith("List"):
                raise GpusliceError(f"{path} is truncated: its list ends before `kind: List`; save it again")
            # The API server's own lists leave the kind out of their items.
            pending += [
                (each, kind.removesuffix("List"), str(found.api_version)) for each in reversed(found.items or ())
            ]
        elif kind and isinstance(kind, str):
            yield kind, str(found.api_version or (list_kind and list_version)), item
        else:
            raise no_object

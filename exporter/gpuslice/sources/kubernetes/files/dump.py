"""Objects from files that kubectl saved."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from gpuslice.model.errors import GpusliceError
from gpuslice.sources.documents import MAX_DEPTH, read_documents
from gpuslice.sources.kubernetes.collection import Collection, Complain, key_of

M = TypeVar("M")
W = TypeVar("W")

MAX_DUMP = 2**30
SAVE_COMMAND = "kubectl get nodes,pods -A -o json"


class Dump:
    def __init__(self, paths: Sequence[str], max_bytes: int = MAX_DUMP) -> None:
        self.by_kind: dict[str, list[dict[str, Any]]] = {}
        for path in paths:
            documents = read_documents(path, max_bytes)
            if not documents:
                raise GpusliceError(f"{path} is empty; save it again with `{SAVE_COMMAND}`")
            for kind, item in _objects(documents, "", path):
                self.by_kind.setdefault(kind, []).append(item)

    def list_all(self, of: Collection[M], complain: Complain) -> tuple[M, ...]:
        """Where files overlap, the last copy of an object counts."""
        objects: dict[str, M | None] = {}
        kind = of.kind
        for written, items in self.by_kind.items():
            if written != kind and re.sub("[^a-z]", "", unicodedata.normalize("NFKC", written).lower()) == kind.lower():
                complain(f"left out {len(items)} of kind {written!r}; it is spelled {kind}")
        for item in self.by_kind.get(kind, ()):
            if (
                str(item.get("apiVersion", "")).startswith("resource.k8s.io/v1")
                and item["apiVersion"] != "resource.k8s.io/v1"
            ):
                complain(f"left out a {kind} of {item['apiVersion']}; only resource.k8s.io/v1 is read")
                continue
            try:
                whole = to_wire(item, of.shape)
            except msgspec.ValidationError as error:
                metadata = item.get("metadata")
                name = metadata.get("name", "") if isinstance(metadata, dict) else ""
                complain(f"left out {kind} {name}, which cannot be read: {error}")
                continue
            if whole.metadata.name:
                objects[key_of(whole.metadata)] = of.read(whole, complain)[1]
            else:
                complain(f"left out a {kind} that has no metadata.name")
        return tuple(value for value in objects.values() if value is not None)


def to_wire(item: dict[str, Any], shape: type[W]) -> W:
    try:
        return msgspec.convert(item, shape)
    except msgspec.ValidationError:
        # To Kubernetes a key with no value is an absent one.
        return msgspec.convert(_without_nulls(item, MAX_DEPTH), shape)


def _without_nulls(value: Any, depth: int) -> Any:
    if isinstance(value, dict) and depth:
        return {key: _without_nulls(each, depth - 1) for key, each in value.items() if each is not None}
    return [_without_nulls(each, depth - 1) for each in value] if isinstance(value, list) and depth else value


def _objects(documents: list[Any], default_kind: str, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    pending = [(document, default_kind) for document in reversed(documents)]
    while pending:
        document, kind = pending.pop()
        if isinstance(document, list):
            pending += [(item, kind) for item in reversed(document)]
            continue
        kind = document.get("kind", kind) if isinstance(document, dict) else ""
        if isinstance(document, dict) and "items" in document:
            # kubectl writes a list's kind after its items, so YAML that was cut short is valid but lacks it.
            if not isinstance(kind, str) or not kind.endswith("List"):
                raise GpusliceError(f"{path} is truncated: its list ends before `kind: List`; save it again")
            # The API server's own lists leave the kind out of their items.
            pending.append((document["items"] or [], kind.removesuffix("List")))
        elif kind and isinstance(kind, str):
            yield kind, document
        else:
            raise GpusliceError(
                f"{path} holds something that is not a Kubernetes object, as it has no `kind`; "
                f"give a manifest, or save the cluster with `{SAVE_COMMAND}`"
            )

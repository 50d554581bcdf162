"""Paged lists."""

import time
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec

from gpuslice.model.errors import SourceError
from gpuslice.sources.kubernetes import wire
from gpuslice.sources.kubernetes.collection import Collection, Complain, decoder, key_of
from gpuslice.sources.kubernetes.connection import ApiError, Connection

M = TypeVar("M")
W = TypeVar("W")

PAGE_SIZE = 500


class _ListMetadata(wire.Wire):
    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct, Generic[W]):
    metadata: _ListMetadata
    items: list[W] | None


def pages(connection: Connection, of: Collection[M], complain: Complain) -> Iterator[tuple[str, dict[str, M]]]:
    """Each page's resource version and objects."""
    query = {**of.query, "limit": PAGE_SIZE}
    while True:
        body = _patiently(connection, of.path, query)
        try:
            try:
                page = decoder(_Page[of.shape]).decode(body)  # type: ignore[name-defined]
            except msgspec.ValidationError:
                page = decoder(_Page[msgspec.Raw]).decode(body)
        except msgspec.DecodeError as error:
            raise SourceError(
                f"{connection.host}{of.path} did not answer with a Kubernetes list ({error}); check its address"
            ) from None
        objects = (of.read(item, complain) for item in page.items or ())
        yield page.metadata.resource_version, {key_of(meta): value for meta, value in objects if value is not None}
        if not page.metadata.token:
            return
        query["continue"] = page.metadata.token


def _patiently(connection: Connection, path: str, query: dict[str, Any]) -> bytes:
    """A 429 in mid-list must not throw away the pages before it."""
    for _ in range(3):
        try:
            return connection.get(path, query)
        except ApiError as error:
            if error.status != 429:
                raise
            time.sleep(min(error.retry_after or 1, 5))
    return connection.get(path, query)


def list_all(connection: Connection, of: Collection[M], complain: Complain) -> tuple[M, ...]:
    def attempt() -> tuple[M, ...]:
        return tuple(value for _, page in pages(connection, of, complain) for value in page.values())

    try:
        return attempt()
    except ApiError as error:
        if error.status != 410:
            raise
        return attempt()  # History was compacted between two pages.

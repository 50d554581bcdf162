"""What outside systems write on pods and nodes, and the roles by which an integration reads it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

from gpuslice.kinds import pod_fields, wire
from gpuslice.model.fractions import CardWish, Promise, Register
from gpuslice.model.frozen import frozen
from gpuslice.model.integrations import Integrations
from gpuslice.model.pods import DomainRequest, Membership, Owner, Revision


class WrittenPod(NamedTuple):
    name: str
    labels: Mapping[str, str]
    annotations: wire.Annotations
    spec: pod_fields.Spec
    controller: Owner | None


class Marks(NamedTuple):
    """What a pod's labels and annotations say."""

    group: Membership | None = None
    wishes: tuple[CardWish, ...] = ()
    promise: Promise | None = None
    pinned_for: float = 0
    """For how many seconds from its start it must not be evicted."""
    job_is_gang: bool = False
    """The Job that owns it starts as a whole."""
    domain_request: DomainRequest | None = None
    revision: Revision | None = None


@frozen
class PodReader:
    keys: tuple[str, ...]
    """It is asked only about a pod that has one of these as a label or an annotation."""
    read: Callable[[WrittenPod], Marks]


@frozen
class OwnerLabel:
    """A label by which a pod names an object that is above its controller."""

    key: str
    kind: str


@frozen
class PlacementKeys:
    """Both are patterns, as a shell has them, for the keys of labels and annotations."""

    own: tuple[str, ...] = ()
    """Those of a system that decides where or when pods run. `fit` is unsure of each that is not understood."""
    understood: tuple[str, ...] = ()
    """Those that gpuslice reads, or knows to change nothing."""


@frozen
class RegisterReader:
    """Reads the cards that a node's annotations list."""

    read: Callable[[wire.Annotations], Register | None]


@frozen
class RemovalTaints:
    keys: tuple[str, ...]


LONGEST_ANNOTATION = 2**14
"""In characters. A pod's longer one is read as one that makes no sense."""
_NO_MARKS = Marks()


@cache
def known_keys(integrations: Integrations) -> frozenset[str]:
    return frozenset(key for reader in integrations.every(PodReader) for key in reader.keys)


def read_marks(pod: WrittenPod, integrations: Integrations) -> Marks:
    known = known_keys(integrations)
    if known.isdisjoint(pod.labels) and known.isdisjoint(pod.annotations):
        return _NO_MARKS
    annotated = known.intersection(pod.annotations)
    if any(len(str(pod.annotations[key])) > LONGEST_ANNOTATION for key in annotated):
        pod = pod._replace(annotations={key: _bounded(value) for key, value in pod.annotations.items()})
    readers = _readers_of(annotated | known.intersection(pod.labels), integrations)
    marks = reduce(_joined, [reader.read(pod) for reader in readers])
    return marks._replace(group=replace(marks.group, name=wire.short(marks.group.name))) if marks.group else marks


@lru_cache(maxsize=256)
def _readers_of(keys: frozenset[str], integrations: Integrations) -> list[PodReader]:
    return [reader for reader in integrations.every(PodReader) if not keys.isdisjoint(reader.keys)]


def _joined(first: Marks, second: Marks) -> Marks:
    """Where two integrations speak of the same thing, the earlier counts."""
    return Marks(
        first.group or second.group,
        first.wishes + second.wishes,
        first.promise or second.promise,
        max(first.pinned_for, second.pinned_for),
        first.job_is_gang or second.job_is_gang,
        first.domain_request or second.domain_request,
        first.revision or second.revision,
    )


def _bounded(value: Any) -> Any:
    return value if len(str(value)) <= LONGEST_ANNOTATION else "(too long)"

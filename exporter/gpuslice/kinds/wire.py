"""The parts that several kinds of object have. msgspec skips every field that is not named, without building it."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from sys import intern
from typing import Annotated, Any

import msgspec

from gpuslice.model import pods, selectors
from gpuslice.model.frozen import EMPTY, FrozenMap
from gpuslice.model.quantity import Amounts, parse_amount

LONGEST_MESSAGE = 600
"""What a kubelet or controller says is cut to this."""

Count = Annotated[int, msgspec.Meta(gt=-(2**31), lt=2**31)]
"""An object with a larger one cannot be read."""
Quantities = dict[str, str | int | float] | None

Annotations = Mapping[str, Any]
"""The API server has only text there, but a file that was written by hand can have numbers and truth values."""


class Wire(msgspec.Struct, rename="camel", gc=False, omit_defaults=True):
    pass


def amounts(quantities: Quantities) -> Amounts:
    if not quantities:
        return EMPTY
    return FrozenMap({intern(name): parse_amount(name, str(text)) for name, text in quantities.items()})


class OwnerReference(Wire):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    controller: bool | None = None


class Metadata(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str | int = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, Any] | None = None
    owner_references: list[OwnerReference] | None = None
    finalizers: list[str] | None = None


class Object(Wire):
    metadata: Metadata = msgspec.field(default_factory=Metadata)


class Condition(Wire):
    type: str = ""
    status: str | bool = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Taint(Wire):
    key: str = ""
    value: str = ""
    effect: str = ""


class Resources(Wire):
    requests: Quantities = None
    limits: Quantities = None


class Toleration(Wire):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Requirement(Wire):
    key: str = ""
    operator: str = ""
    values: list[str] | None = None


class NodeSelectorTerm(Wire):
    match_expressions: list[Requirement] | None = None
    match_fields: list[Requirement] | None = None


class NodeSelector(Wire):
    node_selector_terms: list[NodeSelectorTerm] | None = None


class Present(Wire):
    """A part of which only the presence matters."""


class Named(Wire):
    name: str = ""


class LabelSelector(Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Requirement] | None = None


_shared_time = lru_cache(maxsize=256)(float)
"""Times are in whole seconds, so replicas often have equal ones."""


def seconds(time: datetime | None) -> float | None:
    return _shared_time(time.timestamp()) if time else None


def to_requirements(requirements: list[Requirement] | None) -> tuple[selectors.Requirement, ...]:
    return tuple(
        selectors.Requirement(item.key, item.operator, tuple(item.values or ())) for item in requirements or ()
    )


def to_selector(selector: LabelSelector | None) -> selectors.Selector:
    if selector is None:
        return None
    labels = sorted((selector.match_labels or {}).items())
    equalities = (selectors.Requirement(key, "In", (value,)) for key, value in labels)
    return (*equalities, *to_requirements(selector.match_expressions))


def to_terms(selector: NodeSelector) -> tuple[selectors.NodeTerm, ...]:
    return tuple(
        selectors.NodeTerm(to_requirements(term.match_expressions), to_requirements(term.match_fields))
        for term in selector.node_selector_terms or ()
    )


def to_tolerations(tolerations: list[Toleration] | None) -> tuple[pods.Toleration, ...]:
    return tuple(
        pods.Toleration(item.key, item.operator or "Equal", item.value, item.effect) for item in tolerations or ()
    )


def to_labels(labels: dict[str, str] | None) -> Mapping[str, str]:
    """Replicas have equal labels, and share one mapping."""
    return _shared_labels(tuple(labels.items())) if labels else EMPTY


@lru_cache(maxsize=4096)
def _shared_labels(labels: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return FrozenMap({intern(key): intern(value) for key, value in labels})


def other_keys(written: Any, understood: str) -> tuple[str, ...]:
    """The keys of a spec that are set, beyond those that are listed with spaces between them."""
    return tuple(sorted(key for key, value in written.items() if value and key not in understood.split()))


def whole_number(written: Any) -> int | None:
    """For a count in an annotation, which anyone can set to anything."""
    text = str(written)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 7 else None


def short(name: str) -> str:
    """For a name that the API server does not check. No object's own name is longer."""
    return name[:253]

"""A Node object, to the model."""

from functools import lru_cache, partial
from sys import intern

from gpuslice.kinds import wire
from gpuslice.kinds.kind import Kind
from gpuslice.kinds.marks import RegisterReader, RemovalTaints
from gpuslice.model.frozen import FrozenMap
from gpuslice.model.integrations import Integrations
from gpuslice.model.nodes import PROBE_ANNOTATION, Node, Taint
from gpuslice.model.quantity import Amounts


class _Spec(wire.Wire):
    taints: list[wire.Taint] | None = None
    unschedulable: bool = False


class _Status(wire.Wire):
    capacity: wire.Quantities = None
    allocatable: wire.Quantities = None
    conditions: list[wire.Condition] | None = None


class _Node(wire.Object):
    spec: _Spec | None = None
    status: _Status | None = None


@lru_cache(maxsize=256)
def _shared(amounts: Amounts) -> Amounts:
    """Nodes of one type have equal ones."""
    return amounts


def _to_node(integrations: Integrations, item: _Node) -> Node:
    spec, status, metadata = item.spec or _Spec(), item.status or _Status(), item.metadata
    ready = [str(condition.status) == "True" for condition in status.conditions or () if condition.type == "Ready"]
    annotations = metadata.annotations or {}
    removal = {key for each in integrations.every(RemovalTaints) for key in each.keys} if spec.taints else ()
    registers = (reader.read(annotations) for reader in integrations.every(RegisterReader))
    return Node(
        name=intern(metadata.name),
        capacity=_shared(wire.amounts(status.capacity)),
        # The API server fills in a missing allocatable the same way.
        allocatable=_shared(wire.amounts(status.capacity if status.allocatable is None else status.allocatable)),
        labels=FrozenMap({intern(key): intern(value) for key, value in (metadata.labels or {}).items()}),
        taints=tuple(Taint(taint.key, taint.value, taint.effect, taint.key in removal) for taint in spec.taints or ()),
        # The scheduler binds to a node that has reported no Ready condition.
        ready=all(ready),
        cordoned=spec.unschedulable,
        # A mistyped value must stop the probe, not leave it running.
        probe_paused=annotations.get(PROBE_ANNOTATION) not in (None, "", "on"),
        register=next(filter(None, registers), None),
    )


def node_kind(integrations: Integrations) -> Kind[Node]:
    return Kind("Node", "nodes", "v1", _Node, partial(_to_node, integrations))

"""A Node object, to the model."""

from sys import intern

from gpuslice.model.frozen import FrozenMap
from gpuslice.model.nodes import Node, Taint
from gpuslice.sources.kubernetes import wire


def to_node(item: wire.Node) -> Node:
    spec, status, metadata = item.spec or wire.NodeSpec(), item.status or wire.NodeStatus(), item.metadata
    ready = [str(condition.status) == "True" for condition in status.conditions or () if condition.type == "Ready"]
    probe = metadata.annotations.probe if metadata.annotations else None
    return Node(
        name=intern(metadata.name),
        capacity=wire.amounts(status.capacity),
        # The API server fills in a missing allocatable the same way.
        allocatable=wire.amounts(status.capacity if status.allocatable is None else status.allocatable),
        labels=FrozenMap({intern(key): intern(value) for key, value in (metadata.labels or {}).items()}),
        taints=tuple(Taint(taint.key, taint.value, taint.effect) for taint in spec.taints or ()),
        # The scheduler binds to a node that has reported no Ready condition.
        ready=all(ready),
        cordoned=spec.unschedulable,
        # A mistyped value must stop the probe, not leave it running.
        probe_paused=probe not in (None, "", "on"),
    )

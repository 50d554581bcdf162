"""What a pod holds and what a node has free, counted as kube-scheduler counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from gpuslice.model.frozen import FrozenMap
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod, PodSpec
from gpuslice.model.quantity import Amounts
from gpuslice.model.resources import GpuResources

SLOT = "pods"


@dataclass(frozen=True, slots=True)
class NodeUnits:
    node: str
    resource: str
    advertised: float
    allocatable: float
    held: float

    @property
    def free(self) -> float:
        # Held exceeds allocatable when a device turns unhealthy under its holder.
        return max(0, self.allocatable - self.held)


@dataclass(frozen=True, slots=True)
class PodUnits:
    pod: Pod
    resource: str
    held: float


@dataclass(frozen=True, slots=True)
class Usage:
    nodes: tuple[NodeUnits, ...] = ()
    pods: tuple[PodUnits, ...] = ()


def effective_request(spec: PodSpec) -> Amounts:
    """The most that the pod needs at any point of its life."""
    if len(spec.containers) == 1 and not (spec.init_containers or spec.pod_requests or spec.overhead):
        requests = spec.containers[0].requests
        if all(requests.values()):
            return requests
    return _combined_request(spec)


@lru_cache(maxsize=32768)
def _combined_request(spec: PodSpec) -> Amounts:
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.init_containers:
        # An init container runs beside the sidecars that are listed before it.
        together = sidecars + Counter(container.requests)
        peak |= together
        if container.sidecar:
            sidecars = together
    peak |= sum((Counter(container.requests) for container in spec.containers), sidecars)
    for resource, amount in spec.pod_requests.items():
        if resource in ("cpu", "memory") or resource.startswith("hugepages-"):
            peak[resource] = amount
    return FrozenMap(peak + Counter(spec.overhead))


@lru_cache(maxsize=8192)
def gpu_request(spec: PodSpec, resources: GpuResources) -> Amounts:
    return FrozenMap({name: units for name, units in sorted(effective_request(spec).items()) if name in resources})


def whole_request(spec: PodSpec) -> Amounts:
    """With the pod slot that every pod takes."""
    return {**effective_request(spec), SLOT: 1}


def size_of(spec: PodSpec, resources: GpuResources) -> tuple[int, int, int]:
    """For putting the largest pods first."""
    request = effective_request(spec)
    return sum(gpu_request(spec, resources).values()), request.get("cpu", 0), request.get("memory", 0)


def is_pending(pod: Pod) -> bool:
    return not (pod.node or pod.finished or pod.deleting)


def holds(pod: Pod) -> bool:
    """A pod holds its request from binding until it finishes, also while it terminates."""
    return bool(pod.node) and not pod.finished


def add_request(requested: dict[str, int], spec: PodSpec, times: int) -> None:
    """Add what a pod holds to its node's sums, or with -1, take it away."""
    requested[SLOT] = requested.get(SLOT, 0) + times
    for resource, amount in effective_request(spec).items():
        requested[resource] = requested.get(resource, 0) + times * amount


def room(node: Node, requested: Amounts, resource: str) -> int:
    """It is negative where a device turned unhealthy under its holder."""
    return node.allocatable.get(resource, 0) - requested.get(resource, 0)


def unhealthy(node: Node, resource: str) -> int:
    return node.capacity.get(resource, 0) - node.allocatable.get(resource, 0)


def count_usage(nodes: Iterable[Node], pods: Iterable[Pod], resources: GpuResources) -> Usage:
    holders = [
        PodUnits(pod, resource, units)
        for pod in pods
        if holds(pod)
        for resource, units in gpu_request(pod.spec, resources).items()
    ]
    holders.sort(key=lambda row: (row.pod.node, row.pod.namespace, row.pod.name))
    held: dict[str, dict[str, float]] = {}
    for row in holders:
        on_node = held.setdefault(row.pod.node, {})
        on_node[row.resource] = on_node.get(row.resource, 0) + row.held

    rows = []
    for node in sorted(nodes, key=lambda node: node.name):
        on_node = held.get(node.name, {})
        advertised = {name for name, units in node.capacity.items() if units > 0 and name in resources}
        # A renamed resource stays behind at 0. It matters only while pods still hold it.
        for name in sorted(advertised | on_node.keys()):
            units = node.capacity.get(name, 0), node.allocatable.get(name, 0), on_node.get(name, 0)
            rows.append(NodeUnits(node.name, name, *units))
    return Usage(tuple(rows), tuple(holders))

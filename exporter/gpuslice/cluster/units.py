"""What a pod holds and what a node has free, counted as kube-scheduler counts."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from operator import attrgetter

from gpuslice.cluster.leftovers import left_over, offered_units
from gpuslice.model.frozen import FrozenMap, frozen
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod, PodSpec
from gpuslice.model.quantity import Amounts
from gpuslice.model.resources import GpuResources

SLOT = "pods"


@frozen
class NodeUnits:
    node: str
    resource: str
    advertised: float
    allocatable: float
    held: float
    free: float
    unhealthy: float
    """Neither held nor free, for a fault of the devices or of their plugin."""
    left_over: bool = False
    """The node no longer has the resource, and its kubelet has yet to drop the capacity."""

    @property
    def offered(self) -> float:
        return 0 if self.left_over else self.advertised


@frozen
class PodUnits:
    pod: Pod
    resource: str
    held: float


@frozen
class Usage:
    nodes: tuple[NodeUnits, ...] = ()
    pods: tuple[PodUnits, ...] = ()


def effective_request(spec: PodSpec) -> Amounts:
    """The most that the pod needs at any point of its life."""
    if len(spec.containers) == 1 and not (spec.init_containers or spec.pod_requests or spec.overhead):
        requests = spec.containers[0].requests
        if 0 not in requests.values():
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
    request = effective_request(spec)
    return _shared_request(*[(name, request[name]) for name in _gpu_names(resources, *request) if "/" in name])


@lru_cache(maxsize=1024)
def _shared_request(*units: tuple[str, int]) -> Amounts:
    return FrozenMap(units)


def whole_request(spec: PodSpec) -> dict[str, int]:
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
    return offered_units(node, resource) - node.allocatable.get(resource, 0)


def node_units(
    node: Node, requested: Amounts, resources: GpuResources, retired: Collection[str] | None = None
) -> list[NodeUnits]:
    """`retired` has the resources that are left over, for a caller that knows better than the Node object."""
    retired = left_over(node) if retired is None else retired
    rows = []
    for name in _gpu_names(resources, *node.capacity, *requested):
        advertised, allocatable, held = (
            node.capacity.get(name, 0),
            node.allocatable.get(name, 0),
            requested.get(name, 0),
        )
        if advertised <= 0 and held <= 0:
            continue  # A renamed resource stays behind at 0. It matters only while pods still hold it.
        # Held exceeds allocatable when a device turns unhealthy under its holder.
        free, broken = max(0, allocatable - held), 0 if name in retired else max(0, advertised - max(allocatable, held))
        rows.append(NodeUnits(node.name, name, advertised, allocatable, held, free, broken, name in retired))
    return rows


@lru_cache(maxsize=1024)
def _gpu_names(resources: GpuResources, *names: str) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name in resources}))


def holders_of(pods: Iterable[Pod], resources: GpuResources) -> tuple[PodUnits, ...]:
    ordered = sorted(filter(holds, pods), key=attrgetter("namespace", "name"))
    return tuple([PodUnits(pod, *asked) for pod in ordered for asked in gpu_request(pod.spec, resources).items()])


def count_usage(
    node: Node, pods: Iterable[Pod], resources: GpuResources, retired: Collection[str] | None = None
) -> Usage:
    """One node's units from device plugins, given its pods."""
    holders = holders_of(pods, resources)
    held: dict[str, int] = {}
    for row in holders:
        held[row.resource] = held.get(row.resource, 0) + int(row.held)
    return Usage(tuple(node_units(node, held, resources, retired)), holders)

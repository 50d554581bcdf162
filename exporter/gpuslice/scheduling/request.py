"""All that a pod needs of a node."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gpuslice.cluster import units
from gpuslice.cluster.device_sources import sources_of
from gpuslice.cluster.fractions import card_request, own_resources
from gpuslice.cluster.node_sets import NodeSet
from gpuslice.cluster.state import ClusterState
from gpuslice.model.causes import Cause
from gpuslice.model.pods import Pod
from gpuslice.model.quantity import Amounts
from gpuslice.scheduling.allocators import Allocator
from gpuslice.scheduling.allocators.card_parts import Fractions, for_fractions
from gpuslice.scheduling.allocators.whole_units import WholeUnits
from gpuslice.scheduling.schedulers import is_kube_scheduler

OTHER_DEVICES = "claims for other devices"


@dataclass(slots=True, eq=False)
class Request:
    pod: Pod
    allocators: tuple[Allocator, ...]
    """One for each GPU resource that it asks for."""
    others: Amounts
    """CPU, memory, a pod slot and every other resource that is not a GPU."""
    unmodelled: tuple[str, ...] = ()
    cordoned: NodeSet = 0
    """In a trial, the nodes that would have the taint of a cordon by then."""


class AllocatorSource(ABC):
    """The role of a system that meets requests in a way of its own."""

    @abstractmethod
    def for_resource(self, state: ClusterState, plugin: WholeUnits, pod: Pod) -> Allocator | None:
        """One to use in place of the device plugin's, if it serves that resource too."""

    @abstractmethod
    def for_claims(self, state: ClusterState, pod: Pod) -> tuple[Allocator | None, bool]:
        """One for the pod's GPU claims, and whether the pod also claims other devices."""

    def remark(self, state: ClusterState, pod: Pod, allocator: Allocator, cause: Cause) -> str:
        """A sentence to add for a pod that waits with this cause, where this system explains a part of it."""
        return ""


def asks_for_gpus(state: ClusterState, pod: Pod) -> bool:
    """It may, if it has claims."""
    return bool(pod.claims or units.gpu_request(pod.spec, state.resources) or card_request(pod.spec, state.resources))


def gpus_asked(state: ClusterState, pod: Pod) -> Mapping[str, int]:
    """By resource. What a bound pod's claims have counts as asked."""
    if not pod.claims:
        if whole := units.gpu_request(pod.spec, state.resources):
            return whole
        wanted = card_request(pod.spec, state.resources)
        return {wanted.resource: wanted.cards} if wanted else {}
    asked = Counter(resource for source in sources_of(state) for resource in source.held_by(state, pod))
    for allocator in request_of(state, pod).allocators:
        gpus = allocator.availability(pod)
        asked[gpus.resource] += gpus.units
    return {name: n for name, n in asked.items() if name in state.resources or name in state.resources.drivers}


def request_of(state: ClusterState, pod: Pod) -> Request:
    allocators, claims_others = allocators_of(state, pod)
    others = units.whole_request(pod.spec)
    counted_apart = own_resources(state.resources) if allocators and isinstance(allocators[0], Fractions) else ()
    for resource in (*units.gpu_request(pod.spec, state.resources), *counted_apart):
        others.pop(resource, None)
    return Request(pod, tuple(allocators), others, _unmodelled(state, pod, claims_others=claims_others))


def unmodelled_in(state: ClusterState, pod: Pod) -> tuple[str, ...]:
    return _unmodelled(state, pod, claims_others=bool(pod.claims) and allocators_of(state, pod)[1])


def _unmodelled(state: ClusterState, pod: Pod, *, claims_others: bool) -> tuple[str, ...]:
    rules = pod.spec.unmodelled + ((OTHER_DEVICES,) if claims_others else ())
    if is_kube_scheduler(pod.spec.scheduler, state.integrations):
        return rules
    return *rules, f"the scheduler {pod.spec.scheduler}"


def allocators_of(state: ClusterState, pod: Pod) -> tuple[list[Allocator], bool]:
    """One for each GPU resource that it asks for, and whether it also claims other devices."""
    fractions, sources = for_fractions(state, pod), state.integrations.every(AllocatorSource)
    allocators: list[Allocator] = [fractions] if fractions else []
    for resource, count in units.gpu_request(pod.spec, state.resources).items():
        if not fractions or resource != fractions.request.resource:
            allocators.append(_for_resource(sources, WholeUnits(state, resource, count), pod))
    claims_others = False
    for source in sources if pod.claims else ():
        claimed, foreign = source.for_claims(state, pod)
        allocators += [claimed] if claimed else []
        claims_others |= foreign
    return allocators, claims_others


def _for_resource(sources: Iterable[AllocatorSource], plugin: WholeUnits, pod: Pod) -> Allocator:
    for source in sources:
        if instead := source.for_resource(plugin.state, plugin, pod):
            return instead
    return plugin

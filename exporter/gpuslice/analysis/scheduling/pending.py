"""The pending GPU pods, each with its cause."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gpuslice.analysis.scheduling.causes import Case, find_cause
from gpuslice.analysis.scheduling.filters import Verdict
from gpuslice.analysis.scheduling.findings import Cause, Finding
from gpuslice.analysis.scheduling.node_sets import NodeSet
from gpuslice.analysis.scheduling.request import Request, asks_for_gpus, request_of
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.model.cluster import Unread
from gpuslice.model.pods import DEFAULT_SCHEDULER, Pod


class Diagnosis(NamedTuple):
    resource: str
    units: int
    cause: Cause
    finding: Finding
    unchecked: tuple[Unread, ...] = ()
    """The kinds that could change the cause, and could not be read."""
    unmodelled: tuple[str, ...] = ()
    after_gate: Cause | None = None
    """For a gated pod, the cause that it would have with no gates, unless it would run."""
    eligible: NodeSet = 0
    whole_units: bool = True


@dataclass(frozen=True, slots=True)
class Blocker:
    pod: Pod
    diagnosis: Diagnosis

    @property
    def excuse(self) -> str:
        """Why this wait is ordinary queueing, if it is."""
        if self.pod.waiting and self.pod.waiting.nominated_node:
            return "preempting"
        if self.pod.spec.scheduler != DEFAULT_SCHEDULER:
            return "other_scheduler"
        return "negative_priority" if self.pod.spec.priority < 0 else ""


def pending_gpu_pods(state: ClusterState) -> list[Pod]:
    pending = state.pods.pending
    return [pending[ref] for ref in sorted(pending) if asks_for_gpus(state, pending[ref])]


def explain(state: ClusterState, pods: Iterable[Pod]) -> Iterator[Blocker]:
    """One for each GPU resource of each pod. Pods that the filters cannot tell apart are judged once."""
    known: dict[Hashable, list[Diagnosis]] = {}
    for pod in pods:
        request = request_of(state, pod) if pod.claims else None
        key = likeness(state, pod), (request.allocators, request.unmodelled) if request else None
        if (diagnoses := known.get(key)) is None:
            diagnoses = known[key] = diagnose(state, request or request_of(state, pod))
        for diagnosis in diagnoses:
            yield Blocker(pod, diagnosis)


def likeness(state: ClusterState, pod: Pod) -> Hashable:
    """All that the filters see of a pod, its claims aside."""
    spec = pod.spec
    has_rules = spec.pod_affinity or spec.pod_anti_affinity or spec.spreads or pod.volumes
    if not (has_rules or state.pods.nominated or state.pods.terms_near(pod.labels)):
        return spec
    return spec, pod.namespace, tuple(pod.labels.items()), pod.volumes, state.claimant(pod)


def diagnose(state: ClusterState, request: Request) -> list[Diagnosis]:
    verdict, found = Verdict(state, request), []
    for allocator in request.allocators:
        case = Case.of(state, request, verdict, allocator)
        cause, finding = find_cause(case)
        after_gate = None
        if cause is Cause.GATED and not verdict.feasible:
            after_gate = find_cause(case, ignore_gates=True)[0]
        gpus = case.gpus
        notes = verdict.unchecked, request.unmodelled, after_gate
        found.append(Diagnosis(gpus.resource, gpus.units, cause, finding, *notes, case.eligible, gpus.whole_units))
    return found


def is_preempting(state: ClusterState, pod: Pod) -> bool:
    """A node can also be nominated by an autoscaler, or by the scheduler while it binds volumes and claims."""
    victims = state.pods.on_node[pod.waiting.nominated_node] if pod.waiting else ()
    return any(other.deleting and other.spec.priority < pod.spec.priority for other in victims)

"""The pending GPU pods, each with its cause."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gpuslice.causes.case import Case
from gpuslice.causes.diagnosis import find_cause
from gpuslice.causes.faults import contained, is_fault
from gpuslice.causes.gangs import judge_together
from gpuslice.causes.idle import IdleAccount, IdleCards
from gpuslice.causes.other import unless_refused
from gpuslice.causes.rollout import Rollout, stuck_rollout
from gpuslice.causes.stuck import is_overdue
from gpuslice.causes.table import CAUSES
from gpuslice.cluster.holders import Holders, LargeHolder
from gpuslice.cluster.node_sets import NodeSet
from gpuslice.cluster.pools import Demand
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.units import gpu_request
from gpuslice.model.causes import Cause, Finding
from gpuslice.model.cluster import Unread
from gpuslice.model.frozen import frozen
from gpuslice.model.jobs import PodSet, workload_of
from gpuslice.model.pods import Pod, PodRef
from gpuslice.model.resources import GPU, NVIDIA_DRIVER
from gpuslice.scheduling.autoscaling import PATIENCE, Scaling, scaling_for
from gpuslice.scheduling.filters import Verdict
from gpuslice.scheduling.filters.pod_matching import likeness
from gpuslice.scheduling.gangs import Gang, gang_of
from gpuslice.scheduling.request import OTHER_DEVICES, AllocatorSource, Request, asks_for_gpus, request_of
from gpuslice.scheduling.schedulers import is_batch_scheduler
from gpuslice.scheduling.together import as_sets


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
    holders: tuple[LargeHolder, ...] = ()
    idle: IdleAccount | None = None
    remarks: tuple[str, ...] = ()
    gang: Gang | None = None
    """Set where the finding is about the pod's whole gang."""


@frozen
class PendingPod:
    pod: Pod
    diagnosis: Diagnosis
    gang: Gang | None = None
    """The gang with which it was judged."""
    scaling: Scaling | None = None
    victims: tuple[Pod, ...] = ()
    """The pods that are being evicted for it."""
    in_queue: bool = False
    """Its scheduler is known to queue pods."""

    @property
    def is_unsure(self) -> bool:
        """Another scheduler is no such doubt, as none can place a pod where there is no room."""
        asked = self.diagnosis
        return bool(asked.unchecked or OTHER_DEVICES in asked.unmodelled or (self.gang and self.gang.unseen))

    def stuck_victims(self, now: float) -> list[Pod]:
        return [victim for victim in self.victims if is_overdue(victim, now)]

    def is_preempting(self, now: float) -> bool:
        return bool(self.victims) and not self.stuck_victims(now)

    def excuse(self, now: float, batch_schedulers: Collection[str] = ()) -> str:
        """Why this wait is ordinary queueing, if it is."""
        pod = self.pod
        if pod.spec.priority < 0:
            return "negative_priority"
        if pod.waiting and pod.waiting.nominated_node:
            # A nomination has no date. One with no victim left is a matter of moments, so only a new pod's counts.
            is_new = pod.created is None or now - pod.created < PATIENCE
            if self.is_preempting(now) or (is_new and not self.victims):
                return "preempting"
        if self.in_queue or pod.spec.scheduler in batch_schedulers:
            return "other_scheduler"
        return "scaling_up" if self.scaling and self.scaling.is_coming(now) else ""


def pending_gpu_pods(state: ClusterState) -> list[Pod]:
    pending = state.pods.pending
    return [pending[ref] for ref in sorted(pending) if asks_for_gpus(state, pending[ref])]


def explain(state: ClusterState, pods: Iterable[Pod]) -> Iterator[PendingPod]:
    return Explainer(state).explain(pods)


class Explainer:
    """For one moment of a cluster. Pods and gangs that the filters cannot tell apart are judged once."""

    def __init__(self, state: ClusterState, idle: IdleCards | None = None) -> None:
        """With `idle`, each diagnosis accounts for the idle cards."""
        self.state = state
        self._idle = idle
        self.holders = Holders(state)
        self._singly: dict[Hashable, list[Diagnosis]] = {}
        self._together: dict[Hashable, tuple[Cause, Finding]] = {}
        self._rollouts: dict[Hashable, Rollout | None] = {}
        self._gangs: dict[PodRef, tuple[Cause, Finding, Scaling | None]] = {}

    def explain(self, pods: Iterable[Pod]) -> Iterator[PendingPod]:
        """One for each GPU resource of each pod."""
        # A trial makes the state forget its gangs, so all are looked up first.
        for pod, gang in [(pod, gang_of(self.state, pod)) for pod in pods]:
            if gang and pod.ref not in gang.waiting_refs:
                gang = None
            for diagnosis in contained(partial(self._alone, pod), partial(self._unknown, pod)):
                if gang:
                    yield self._with_its_gang(pod, diagnosis, gang)
                else:
                    diagnosis = self._with_holders(pod, self._or_rollout(pod, diagnosis))
                    yield self._pending(pod, diagnosis, None, scaling_for(self.state, [pod]))

    def _alone(self, pod: Pod) -> list[Diagnosis]:
        state = self.state
        request = request_of(state, pod) if pod.claims else None
        key = likeness(state, pod), (request.allocators, request.unmodelled) if request else None
        if key not in self._singly:
            self._singly[key] = diagnose(state, request or request_of(state, pod), self._idle)
        return self._singly[key]

    def _unknown(self, pod: Pod, finding: Finding) -> list[Diagnosis]:
        asked = gpu_request(pod.spec, self.state.resources) or {NVIDIA_DRIVER if pod.claims else GPU: 1}
        return [Diagnosis(resource, units, Cause.OTHER, finding) for resource, units in asked.items()]

    def together(self, sets: Iterable[PodSet]) -> tuple[Cause, Finding]:
        """The cause that these pods would have as one gang with no gates."""
        return contained(partial(self._judge_together, sets), lambda finding: (Cause.OTHER, finding))

    def _judge_together(self, sets: Iterable[PodSet]) -> tuple[Cause, Finding]:
        joined = as_sets(self.state, sets)
        key = tuple((pod.ref if pod.claims else likeness(self.state, pod), count) for pod, count in joined)
        if key not in self._together:
            self._together[key] = judge_together(self.state, joined)
        return self._together[key]

    def of_gang(self, gang: Gang) -> tuple[Cause, Finding, Scaling | None]:
        """Members that do not exist yet are taken to be like the last that does."""
        if (first := gang.waiting[0].ref) not in self._gangs:
            sets = [PodSet(pod, 1) for pod in gang.waiting]
            sets[-1] = PodSet(gang.waiting[-1], 1 + gang.unseen)
            cause, finding = self.together(sets)
            if rollout := self._rollout(cause, sets):
                cause, finding = Cause.ROLLOUT, rollout
            self._gangs[first] = cause, unless_refused(finding, gang.waiting), scaling_for(self.state, gang.waiting)
        return self._gangs[first]

    def _with_its_gang(self, pod: Pod, alone: Diagnosis, gang: Gang) -> PendingPod:
        cause, finding, scaling = self.of_gang(gang)
        if alone.cause is Cause.GATED:
            diagnosis = alone._replace(after_gate=None if finding.would_run else cause)
        elif is_fault(alone.finding):
            diagnosis = alone
        else:
            diagnosis = self._with_holders(pod, alone._replace(cause=cause, finding=finding, gang=gang))
        return self._pending(pod, diagnosis, gang, scaling)

    def _pending(self, pod: Pod, diagnosis: Diagnosis, gang: Gang | None, scaling: Scaling | None) -> PendingPod:
        in_queue = is_batch_scheduler(pod.spec.scheduler, self.state.integrations)
        if (finding := unless_refused(diagnosis.finding, [pod])) is not diagnosis.finding:
            diagnosis = diagnosis._replace(finding=finding)
        return PendingPod(pod, diagnosis, gang, scaling, _victims(self.state, pod), in_queue)

    def _or_rollout(self, pod: Pod, diagnosis: Diagnosis) -> Diagnosis:
        found = self._rollout(diagnosis.cause, [PodSet(pod, 1)])
        return diagnosis._replace(cause=Cause.ROLLOUT, finding=found) if found else diagnosis

    def _rollout(self, cause: Cause, sets: Sequence[PodSet]) -> Rollout | None:
        pod = sets[0].pod
        if not pod.revision or cause not in CAUSES[Cause.ROLLOUT].replaces:
            return None
        if (key := (pod.namespace, pod.revision, pod.spec, len(sets))) not in self._rollouts:
            self._rollouts[key] = contained(partial(stuck_rollout, self.state, sets), lambda finding: None)
        return self._rollouts[key]

    def _with_holders(self, pod: Pod, diagnosis: Diagnosis) -> Diagnosis:
        holders = self.holders_for(diagnosis.resource, diagnosis.cause, diagnosis.finding, diagnosis.gang or pod)
        return diagnosis._replace(holders=holders) if holders else diagnosis

    def holders_for(self, resource: str, cause: Cause, finding: Finding, waiter: Pod | Gang) -> tuple[LargeHolder, ...]:
        """A gang's placed pods are left out, since its own sentences tell of them."""
        if not (short := finding.short_of(resource) if cause is Cause.SHORTAGE else None):
            return ()
        if isinstance(waiter, Gang):
            return tuple(each for each in self.holders.largest(*short, waiter.holders) if not each.is_own)
        return self.holders.largest(*short, frozenset([workload_of(waiter)]))


def diagnose(state: ClusterState, request: Request, idle: IdleCards | None = None) -> list[Diagnosis]:
    verdict, found = Verdict(state, request), []
    for allocator in request.allocators:
        case = Case.of(state, request, verdict, allocator)
        cause, finding = find_cause(case)
        after_gate = None
        if cause is Cause.GATED and not verdict.feasible:
            after_gate = find_cause(case, ignore_gates=True)[0]
        gpus = case.gpus
        notes = verdict.unchecked, request.unmodelled, after_gate
        remarks = (
            each.remark(state, request.pod, allocator, cause) for each in state.integrations.every(AllocatorSource)
        )
        found.append(
            Diagnosis(
                gpus.resource,
                gpus.units,
                cause,
                finding,
                *notes,
                case.eligible,
                gpus.whole_units,
                idle=idle.account(case) if idle else None,
                remarks=tuple(filter(None, remarks)),
            )
        )
    return found


def _victims(state: ClusterState, pod: Pod) -> tuple[Pod, ...]:
    """A node can also be nominated by an autoscaler, or by the scheduler while it binds volumes and claims."""
    if not (pod.waiting and pod.waiting.nominated_node):
        return ()
    there = state.pods.on_node[pod.waiting.nominated_node]
    return tuple(other for other in there if other.deleting and other.spec.priority < pod.spec.priority)


def demands_of(pending_pods: Iterable[PendingPod]) -> Iterator[Demand]:
    return (
        Demand(each.pod, each.diagnosis.resource, each.diagnosis.units, each.diagnosis.eligible)
        for each in pending_pods
    )

"""Every gang or queued job that waits, and every GPU workload that waits with no pods."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from gpuslice.causes.failed_pods import kubelet_failures
from gpuslice.causes.faults import contained
from gpuslice.causes.no_pods import FIRST_POD_WITHIN, MissingPods
from gpuslice.causes.other import unless_refused
from gpuslice.causes.pending import Explainer
from gpuslice.causes.stuck_members import stuck_members
from gpuslice.causes.topology import BeyondEveryDomain
from gpuslice.cluster.holders import LargeHolder
from gpuslice.cluster.state import ClusterState
from gpuslice.kinds.workloads import workload_kinds
from gpuslice.model.causes import Cause, Finding
from gpuslice.model.cluster import Unread
from gpuslice.model.frozen import frozen
from gpuslice.model.jobs import Job, JobRef, News, Notice, PodSet
from gpuslice.model.pods import Pod, PodRef
from gpuslice.model.resources import NVIDIA_DRIVER
from gpuslice.scheduling import quotas
from gpuslice.scheduling.autoscaling import Scaling, scaling_for
from gpuslice.scheduling.filters import Verdict
from gpuslice.scheduling.gangs import Gang, gang_of, job_of, queue_of_group
from gpuslice.scheduling.holds import Hold, HoldReason
from gpuslice.scheduling.queues import HeldJob, Members, Options, Queue, ask_queues
from gpuslice.scheduling.request import gpus_asked, request_of, unmodelled_in

_RETRIED_WITHIN = 20 * 60
"""A controller whose pods are refused tries again at least this often, and so renews its event."""
_REQUESTED = re.compile(r"requested: (\S+), used")
FOR_GOOD = (Cause.TOO_LARGE, Cause.SELECTOR, Cause.TAINT, Cause.NO_SUCH_RESOURCE)
"""No room that others leave mends these."""
_READ_AS_OBJECTS = {
    "Job": "jobs",
    "ReplicaSet": "replicasets",
    "StatefulSet": "statefulsets",
    "DaemonSet": "daemonsets",
}


@frozen
class Placement:
    """What the scheduler makes, or would make, of a job's pods."""

    cause: Cause
    finding: Finding
    holders: tuple[LargeHolder, ...] = ()
    unmodelled: tuple[str, ...] = ()
    unchecked: tuple[Unread, ...] = ()
    """These two are what could still keep out pods that have room."""
    sets: Sequence[PodSet] = ()
    """The pods that were judged, where they have no room."""


@frozen
class WaitingJob:
    job: JobRef
    pods: int
    asks: Mapping[str, float]
    """By resource, of all its pods."""
    hold: Hold | None = None
    placement: Placement | None = None
    placed: tuple[Pod, ...] = ()
    waiting: tuple[Pod, ...] = ()
    gang: Gang | None = None
    idle: Mapping[str, float] | None = None
    """What the placed part of a gang holds."""
    gates: tuple[str, ...] = ()
    scaling: Scaling | None = None
    created: float | None = None
    expires: float | None = None
    """Where only an event tells of it, when that is too old to go by."""
    begins: float | None = None
    """Where only the lack of pods tells of it, when that has lasted too long."""
    ends: float | None = None
    """Where only failed pods tell of it, when they are no longer news."""
    example: Pod | None = None
    """One of its pods or templates."""
    held_back: Sequence[PodSet] = ()
    """The pods that its hold keeps back, where they or their templates can be seen."""
    queue: str = ""
    priority: int | None = None
    """Its queue's own, which need not be that of its pods."""

    @property
    def has_negative_priority(self) -> bool:
        own = self.priority if self.priority is not None else self.example.spec.priority if self.example else 0
        return own < 0

    @property
    def once_admitted(self) -> Cause | None:
        """The cause that it would have if it were let through now, or None if it would run."""
        placement = self.placement
        if not placement or not (self.hold or self.gates):
            return None
        if not placement.finding.would_run:
            return placement.cause
        is_unknown = self.hold and (self.hold.unexplained or self.hold.why is HoldReason.UNSEEN_QUEUE)
        return Cause.OTHER if is_unknown or placement.unmodelled or placement.unchecked else None

    def is_listed(self, now: float) -> bool:
        return (self.begins is None or now >= self.begins) and (self.ends is None or now < self.ends)

    def is_current(self, now: float) -> bool:
        return self.is_listed(now) and (self.expires is None or now < self.expires)

    @property
    def is_held_for_room(self) -> bool:
        """Its queue looks at the nodes, and gpuslice sees too what is lacking there."""
        by_nodes = self.hold and self.hold.why in (HoldReason.NO_ROOM, HoldReason.NEVER_ROOM)
        return bool(by_nodes and self.placement and self.placement.cause is not Cause.OTHER)

    @property
    def cause(self) -> str:
        if self.hold and self.hold.why is HoldReason.NO_ROOM and self.placement and self.is_held_for_room:
            return self.placement.cause
        if self.hold:
            return self.hold.cause
        return Cause.GATED if self.gates or not self.placement else self.placement.cause


def waiting_jobs(explainer: Explainer, *, only_held: bool = False) -> list[WaitingJob]:
    """A job that several systems know of is listed once, with the first thing that holds it.

    `only_held` leaves out those that only their pending pods, or the lack of any, tell of. It also looks for a
    queued job's place only where its queue holds it for want of one.
    """
    state = explainer.state
    found: dict[JobRef, WaitingJob] = {}
    members, missing = _members(state), MissingPods(state)
    for listed in (
        _in_queues(explainer, members, only_causes=only_held),
        _without_pods(explainer, missing),
        _refused_by_event(state, missing),
        () if only_held else _with_pods(explainer, members),
        () if only_held else _silent(state, missing, found),
        () if only_held else _failed(state),
        () if only_held else _with_stuck_members(state),
    ):
        for each in listed:
            if each.asks and each.job not in found:
                alone = (
                    state.pods.pending.get(PodRef(each.job.namespace, each.job.name))
                    if each.job.kind == "Pod"
                    else None
                )
                pods = [alone] if alone else members.get(each.job, list(each.placed))
                placed, waiting = tuple(p for p in pods if p.node), tuple(p for p in pods if not p.node)
                example = waiting[0] if waiting else each.example
                queue = _queue_of(state, each.job, example)
                found[each.job] = replace(each, placed=placed, waiting=waiting, example=example, queue=queue)
    return [found[job] for job in sorted(found, key=lambda job: (job.namespace, job.name, job.kind))]


def _queue_of(state: ClusterState, job: JobRef, example: Pod | None) -> str:
    written = state.of(Job).get(job)
    labels = {**(example.labels if example else {}), **(written.labels if written else {})}
    named = ask_queues(state, lambda queue: queue.queue_of(state, job, labels))
    return named or queue_of_group(state, job) or (written.queue if written else "")


def _members(state: ClusterState) -> Members:
    keys = {JobRef(pod.namespace, pod.group.kind, pod.group.name) for pod in state.pods.pending.values() if pod.group}
    found: dict[JobRef, list[Pod]] = {}
    for key in sorted(keys):
        pods = sorted((pod for pod in state.pods.by_group[key] if not pod.deleting), key=lambda pod: pod.name)
        if pods and pods[0].group:
            found.setdefault(job_of(state, pods[0], pods[0].group), []).extend(pods)
    return found


def asked_by(state: ClusterState, sets: Iterable[PodSet]) -> Counter[str]:
    total: Counter[str] = Counter()
    for pod, count in sets:
        asked = contained(partial(gpus_asked, state, pod), lambda finding: {NVIDIA_DRIVER: 1})
        for resource, units in asked.items():
            if units * count > 0:
                total[resource] += units * count
    return total


def best_placement(explainer: Explainer, options: Options) -> Placement:
    """With the first option that would run, or else with the first that ever could."""
    judged = []
    for sets in options:
        cause, finding = explainer.together(sets)
        if finding.would_run:
            return Placement(cause, finding)
        judged.append((cause, finding, sets))
    cause, finding, sets = min(judged, key=lambda each: each[0] in FOR_GOOD)
    resource = next(iter(asked_by(explainer.state, sets)), "")
    return Placement(cause, finding, explainer.holders_for(resource, cause, finding, sets[0].pod), sets=sets)


def _in_view_of(hold: Hold, placement: Placement) -> Hold:
    """A queue has the same words for a domain that is busy and for one that is too small."""
    if hold.why in (HoldReason.NO_ROOM, HoldReason.NEVER_ROOM) and placement.cause is Cause.OTHER:
        return replace(hold, unexplained=True)
    never = isinstance(placement.finding, BeyondEveryDomain) or (
        hold.why is HoldReason.NO_ROOM and placement.cause in FOR_GOOD
    )
    return replace(hold, why=HoldReason.NEVER_ROOM, excess=None) if never and hold.needs_places else hold


def _with_doubts(state: ClusterState, placement: Placement, pods: Iterable[Pod]) -> Placement:
    if not placement.finding.would_run:
        return placement
    unlike = {(pod.spec, pod.volumes, pod.claims): pod for pod in pods}.values()
    unmodelled = dict.fromkeys(rule for pod in unlike for rule in unmodelled_in(state, pod))
    # Only volumes and namespace selectors need a kind that can be missing.
    ruled = (pod for pod in unlike if pod.volumes or pod.spec.pod_affinity or pod.spec.pod_anti_affinity)
    unchecked = dict.fromkeys(kind for pod in ruled for kind in Verdict(state, request_of(state, pod)).unchecked)
    if not (unmodelled or unchecked):
        return placement
    return replace(placement, unmodelled=tuple(unmodelled), unchecked=tuple(unchecked))


def _held(explainer: Explainer, held: HeldJob, *, place: bool = True) -> WaitingJob:
    state, hold, options, sets = explainer.state, held.hold, held.options, held.options[0]
    asks = asked_by(state, sets)
    placement = None
    if asks and place:
        placement = _with_doubts(state, best_placement(explainer, options), (pod for pod, _ in sets))
    example = next((pod for pod, _ in sets if pod.may_use_devices), None)
    hold = _in_view_of(hold, placement) if placement else hold
    return WaitingJob(
        held.job,
        sum(each.pods for each in sets),
        asks,
        hold,
        placement,
        created=held.created,
        example=example,
        held_back=sets,
        priority=held.priority,
    )


def _in_queues(explainer: Explainer, members: Members, *, only_causes: bool) -> Iterator[WaitingJob]:
    state = explainer.state
    for queue in state.integrations.every(Queue):
        for held in queue.held_jobs(state, members):
            if held.options:
                place = not only_causes or held.hold.why is HoldReason.NO_ROOM
                yield _held(explainer, held, place=place)
            else:
                asks = {name: amount for name, amount in held.requests.items() if amount and name in state.resources}
                yield WaitingJob(held.job, held.pods, asks, held.hold, created=held.created)


def _has_entry(state: ClusterState, job: JobRef) -> bool:
    return any(queue.has_entry(state, job) for queue in state.integrations.every(Queue))


def _hold_on_suspended(state: ClusterState, job: Job) -> Hold:
    return ask_queues(state, lambda queue: queue.hold_on_suspended(state, job)) or Hold(HoldReason.SUSPENDED)


def _hold_on_gated(state: ClusterState, pods: Sequence[Pod]) -> Hold | None:
    queues = state.integrations.every(Queue)
    return next(filter(None, (queue.hold_on_gated(state, pod) for pod in pods for queue in queues)), None)


def _called(state: ClusterState, job: Job) -> JobRef:
    """The name that users know it by."""
    above = workload_kinds(state.integrations).get(job.owner.kind) if job.owner else None
    return JobRef(job.namespace, job.owner.kind, job.owner.name) if job.owner and above and above.owns_jobs else job.key


def _whole(state: ClusterState, job: Job, hold: Hold) -> WaitingJob:
    pods, asks = sum(each.pods for each in job.sets), asked_by(state, job.sets)
    return WaitingJob(_called(state, job), pods, asks, hold, created=job.created, example=job.sets[0].pod)


def _lacking(explainer: Explainer, job: Job, hold: Hold) -> WaitingJob:
    lacking = [PodSet(job.sets[0].pod, job.missing)] if job.missing else job.sets
    found = replace(_whole(explainer.state, job, hold), held_back=lacking)
    if job.kind == "DaemonSet":  # Each of its pods is for one node, so room anywhere tells nothing.
        return found
    return replace(found, placement=_held(explainer, HeldJob(found.job, hold, [lacking], job.created)).placement)


def _without_pods(explainer: Explainer, missing: MissingPods) -> Iterator[WaitingJob]:
    state = explainer.state
    for key, job in sorted(state.of(Job).items()):
        if job.suspended:
            # Whoever reads the owner has all its parts, and an admitted job is about to be resumed.
            name = _called(state, job)
            if (name == key or name not in state.of(Job)) and not _has_entry(state, name):
                yield _held(explainer, HeldJob(name, _hold_on_suspended(state, job), [job.sets], job.created))
        elif refusal := missing.refusal(job):
            yield _lacking(explainer, job, refusal)


def _failed(state: ClusterState) -> Iterator[WaitingJob]:
    for workload, pod, hold, running, until in kubelet_failures(state):
        pods = max(1, len(running))
        asks = asked_by(state, [PodSet(pod, pods)])
        yield WaitingJob(workload, pods, asks, hold, placed=running, created=pod.created, ends=until, example=pod)


def _with_stuck_members(state: ClusterState) -> Iterator[WaitingJob]:
    for job, holders, hold, since, begins, ends in sorted(stuck_members(state), key=lambda each: each.begins or 0):
        asks, pod = asked_by(state, (PodSet(each, 1) for each in holders)), holders[0]
        yield WaitingJob(
            job, len(holders), asks, hold, placed=holders, created=since, begins=begins, ends=ends, example=pod
        )


def _silent(state: ClusterState, missing: MissingPods, listed: Container[JobRef]) -> Iterator[WaitingJob]:
    """Whatever the reason, a workload that lacks pods that it should have is not running."""
    for _, job in sorted(state.of(Job).items()):
        if _called(state, job) in listed:
            continue
        if hold := missing.silence(job):
            yield replace(_whole(state, job, hold), begins=(job.created or 0) + FIRST_POD_WITHIN)
        elif hold := missing.shortfall(job):
            placed = tuple(missing.with_devices(job))
            latest = max(each or 0 for each in (job.created, *(pod.created for pod in placed)))
            yield replace(_whole(state, job, hold), placed=placed, begins=latest + FIRST_POD_WITHIN)


def _refused_by_event(state: ClusterState, missing: MissingPods) -> Iterator[WaitingJob]:
    """For controllers whose own objects cannot be read. The message or an earlier pod shows that it is GPU work."""
    for about in sorted({each.about for each in state.of(Notice).values() if each.news is News.PODS_REFUSED}):
        if about.kind in _READ_AS_OBJECTS and not state.unread(_READ_AS_OBJECTS[about.kind]):
            continue
        notice, newest = quotas.latest_refusal(state, about), missing.newest_pod(about)
        if notice is None or (newest and notice.last is not None and (newest.created or 0) > notice.last):
            continue
        asks = _asked_in(state, notice.message) or (gpus_asked(state, newest) if newest else {})
        why = HoldReason.RESOURCE_QUOTA if " quota: " in notice.message else HoldReason.REFUSED
        hold = Hold(why, "ResourceQuota", None, "Its controller", notice.message)
        expires = (notice.last or 0) + _RETRIED_WITHIN
        yield WaitingJob(about, 1, asks, hold, created=notice.first, expires=expires, example=newest)


def _asked_in(state: ClusterState, message: str) -> dict[str, int]:
    requested = _REQUESTED.search(message)
    pairs = (each.removeprefix("requests.").partition("=") for each in requested[1].split(",")) if requested else ()
    return {name: int(n) for name, _, n in pairs if name in state.resources and n.isascii() and n.isdigit()}


def _with_pods(explainer: Explainer, members: Members) -> Iterator[WaitingJob]:
    state = explainer.state
    gangs = {job: gang_of(state, pods[0]) for job, pods in members.items()}
    for job, pods in members.items():
        gang, pending = gangs[job], [pod for pod in pods if not pod.node]
        if gang and gang.waiting:
            sets = [*(PodSet(pod, 1) for pod in pods), PodSet(gang.waiting[-1], gang.unseen)]
            cause, finding, scaling = explainer.of_gang(gang)
        elif not gang and (
            _has_entry(state, job) or any(queue.has_marked(pending[0]) for queue in state.integrations.every(Queue))
        ):
            sets = [PodSet(pod, 1) for pod in pods]
            (cause, finding), scaling = explainer.together([PodSet(pending[0], 1)]), scaling_for(state, pending)
        else:
            continue
        asks, gates = asked_by(state, sets), tuple(dict.fromkeys(gate for pod in pending for gate in pod.spec.gates))
        hold = _hold_on_gated(state, pending) if gates and not _has_entry(state, job) else None
        holders = explainer.holders_for(next(iter(asks), ""), cause, finding, gang or pending[0])
        placement = Placement(cause, unless_refused(finding, pending), holders)
        if gates:
            placement = _with_doubts(state, placement, pending)
        idle = asked_by(state, (PodSet(pod, 1) for pod in gang.placed if not pod.is_placeholder)) if gang else None
        created = min((pod.created for pod in pending if pod.created), default=None)
        total = sum(each.pods for each in sets)
        yield WaitingJob(
            job, total, asks, hold, placement, gang=gang, idle=idle, gates=gates, scaling=scaling, created=created
        )

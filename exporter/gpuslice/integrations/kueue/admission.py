"""Why Kueue has not admitted a job."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from gpuslice.cluster.matching import selects
from gpuslice.cluster.state import ClusterState
from gpuslice.integrations.kueue.cohorts import COHORTS, Account
from gpuslice.integrations.kueue.flavors import accepts
from gpuslice.integrations.kueue.model import ClusterQueue, FlavorQuota, LocalQueue, Workload
from gpuslice.model.cluster import Namespace
from gpuslice.model.jobs import PodSet
from gpuslice.scheduling.holds import Excess, Hold, HoldReason
from gpuslice.scheduling.quotas import total_request
from gpuslice.wording import amount_of, timestamp

_BY_REASON = {
    "WaitingForQuota": HoldReason.QUOTA_IN_USE,
    "ExceedsMaxQuota": HoldReason.OVER_CEILING,
    "NoMatchingFlavor": HoldReason.NO_FLAVOR,
    "Misconfigured": HoldReason.INADMISSIBLE,
    "Inadmissible": HoldReason.INADMISSIBLE,
    "Suspended": HoldReason.STOPPED,
    "TopologyPlacementFailed": HoldReason.NO_ROOM,
    "WaitingForPreemptedWorkloads": HoldReason.TURN,
    "WaitingForPodsReady": HoldReason.TURN,
}
_BY_WORDS = (
    # The message has a part for each flavor, and one that is merely busy is a way in.
    ("Pending the preemption", HoldReason.TURN),
    ("insufficient unused quota", HoldReason.QUOTA_IN_USE),
    ("allows to fit only", HoldReason.NO_ROOM),
    ("doesn't allow to fit", HoldReason.NO_ROOM),
    ("maximum capacity", HoldReason.OVER_CEILING),
    ("match node affinity", HoldReason.NO_FLAVOR),
    ("untolerated taint", HoldReason.NO_FLAVOR),
    ("unavailable in ClusterQueue", HoldReason.NO_FLAVOR),
    ("no topology domains", HoldReason.NEVER_ROOM),
    ("TopologyAwareScheduling", HoldReason.NO_FLAVOR),
    ("contain the requested level", HoldReason.NO_FLAVOR),
    ("match ClusterQueue selector", HoldReason.WRONG_NAMESPACE),
)
_PREEMPTED_BECAUSE = {
    "InClusterQueue": ", which goes before it in its own queue",
    "InCohortReclamation": ", whose queue took back quota that it had lent to the cohort",
    "InCohortReclaimWhileBorrowing": ", which has a higher priority and borrows from the same cohort",
    "InCohortFairSharing": ", whose queue had less than its fair share of the cohort",
}
_PREEMPTOR = re.compile(r"\(UID: ([\w-]+)")
_BY_UID = attrgetter("uid")


def hold_on(state: ClusterState, accounts: Mapping[str, Account], workload: Workload) -> Hold:
    """Missing and stopped queues come first, then Kueue's own verdict, and our sums only where that says nothing."""
    queue = find_queue(state, workload.job.namespace, workload.queue)
    hold = _hold_on(state, accounts, workload, queue)
    # An admission check may bring new nodes.
    on_these_nodes = isinstance(queue, ClusterQueue) and not queue.unread and _is_whole(workload)
    return replace(
        hold,
        speaker="Kueue",
        message=_last_words(workload),
        remarks=(*hold.remarks, *_preemption(state, workload)),
        needs_places=on_these_nodes and hold.why in (HoldReason.NO_ROOM, HoldReason.QUOTA_IN_USE, HoldReason.TURN),
    )


def _is_whole(workload: Workload) -> bool:
    """Kueue may admit fewer pods than a job asks for, and then its whole size proves nothing."""
    return workload.minimum == sum(each.pods for each in workload.sets)


def _preemption(state: ClusterState, workload: Workload) -> Iterator[str]:
    """Kueue names the preemptor only by its UID."""
    if preempted := workload.preempted:
        uid = _PREEMPTOR.search(preempted.message)
        found = state.indexed(Workload, _BY_UID).get(uid[1], []) if uid else []
        whom = next((f"{each.job.kind} {each.job.namespace}/{each.job.name}" for each in found), "another job")
        when = f" at {timestamp(preempted.at)}" if preempted.at else ""
        yield f"It was preempted{when} for {whom}{_PREEMPTED_BECAUSE.get(preempted.reason, '')}."


def _last_words(workload: Workload) -> str:
    return workload.message if workload.active else workload.given_up or workload.message


def _hold_on(
    state: ClusterState, accounts: Mapping[str, Account], workload: Workload, queue: ClusterQueue | Hold
) -> Hold:
    if not workload.active:
        return Hold(HoldReason.GIVEN_UP if workload.given_up else HoldReason.DEACTIVATED)
    if workload.reserved:
        rejected = [name for name, verdict in workload.checks if verdict == "Rejected"]
        names = ", ".join(rejected or [name for name, _ in workload.checks])
        return Hold(HoldReason.CHECK_REJECTED if rejected else HoldReason.CHECK, f"admission check {names}".strip())
    if isinstance(queue, Hold) and queue.why is not HoldReason.UNSEEN_QUEUE:
        return queue
    subject = queue.subject if isinstance(queue, Hold) else f"ClusterQueue {queue.name}"
    has_sums = isinstance(queue, ClusterQueue) and _is_whole(workload)
    ours = None
    if has_sums and isinstance(queue, ClusterQueue):
        ours = by_quota(state, accounts[queue.name], queue, workload.sets)
    named = _BY_REASON.get(workload.reason)
    worded = next((why for words, why in _BY_WORDS if words in workload.message), None)
    by_topology = named is HoldReason.NO_ROOM or worded is HoldReason.NO_ROOM
    theirs = worded if by_topology and worded else named or worded
    if ours and ours.why is theirs:
        return ours
    # Kueue's own config can turn a resource that the queue does not cover into one that it does.
    uncovered = isinstance(queue, ClusterQueue) and not covers(state, queue, workload.sets)
    if theirs in (HoldReason.NO_ROOM, HoldReason.NEVER_ROOM):
        return Hold(theirs, subject)
    if theirs:
        is_passing = "preemption" in workload.message or workload.reason.startswith("WaitingForP")
        sums_disagree = has_sums and ours is None
        return Hold(theirs, subject, unexplained=not is_passing and (sums_disagree or "opology" in workload.message))
    behind_others = isinstance(queue, ClusterQueue) and queue.strict and not workload.reason
    if ours and not uncovered and not (behind_others and ours.why is HoldReason.QUOTA_IN_USE):
        return ours
    return Hold(HoldReason.TURN, subject, unexplained=bool(workload.message or workload.reason))


def covers(state: ClusterState, queue: ClusterQueue, sets: Sequence[PodSet]) -> bool:
    covered = {quota.resource for quota in queue.quotas}
    return all(name in covered for name in total_request(sets) if name in state.resources)


def find_queue(state: ClusterState, namespace: str, name: str) -> ClusterQueue | Hold:
    subject = f"LocalQueue {name}"
    if state.unread("localqueues.kueue.x-k8s.io"):
        return Hold(HoldReason.UNSEEN_QUEUE, subject, speaker="Kueue")
    if (local := state.of(LocalQueue).get((namespace, name))) is None:
        return Hold(HoldReason.NO_SUCH_QUEUE, subject)
    if local.stopped:
        return Hold(HoldReason.STOPPED, subject)
    subject = f"ClusterQueue {local.cluster_queue}"
    if state.unread("clusterqueues.kueue.x-k8s.io"):
        return Hold(HoldReason.UNSEEN_QUEUE, subject, speaker="Kueue")
    if (queue := state.of(ClusterQueue).get(local.cluster_queue)) is None:
        return Hold(HoldReason.NO_SUCH_QUEUE, subject)
    if queue.stopped or queue.inactive:
        return Hold(
            HoldReason.STOPPED if queue.stopped else HoldReason.INADMISSIBLE, subject, None, "Kueue", queue.inactive
        )
    known = state.of(Namespace).get(namespace)
    if queue.namespaces and known and not selects(queue.namespaces, known.labels):
        return Hold(HoldReason.WRONG_NAMESPACE, subject)
    return queue


def made_up_resources(state: ClusterState, queue: ClusterQueue) -> list[str]:
    """Those in its quota that are no GPUs and that no node has. Kueue's own configuration can turn GPUs into them."""
    names = dict.fromkeys(quota.resource for quota in queue.quotas if quota.resource not in state.resources)
    return [name for name in names if "/" in name and not state.allocatable(name).at_least(1)]


def by_quota(state: ClusterState, account: Account, queue: ClusterQueue, sets: Sequence[PodSet]) -> Hold | None:
    subject, covered = f"ClusterQueue {queue.name}", {quota.resource for quota in queue.quotas}
    transforms = made_up_resources(state, queue)
    needs: dict[tuple[FlavorQuota, ...], int] = {}
    """Sets that have the same flavors to choose from draw on them together."""
    for each in sets:
        for resource, amount in total_request([each]).items():
            if amount and (resource in covered or (resource in state.resources and not transforms)):
                offered = (quota for quota in queue.quotas if quota.resource == resource)
                if not (quotas := tuple(q for q in offered if accepts(state, queue, q.flavor, each.pod))):
                    return Hold(HoldReason.NO_FLAVOR, subject)
                needs[quotas] = needs.get(quotas, 0) + amount
    ordered = sorted(needs.items(), key=lambda item: item[0][0].resource not in state.resources)
    for quotas, amount in ordered:
        ceilings = [_ceiling(state, account, quota) for quota in quotas]
        known = [ceiling for ceiling in ceilings if ceiling is not None]
        most = max(known, default=0) if len(sets) == 1 else sum(known)
        if len(known) == len(quotas) and amount > most:
            return Hold(HoldReason.OVER_CEILING, subject, Excess(quotas[0].resource, amount, most, 0))
    for quotas, amount in ordered:
        best = max(quotas, key=lambda quota: account.available(quota.key))
        if amount > account.available(best.key):
            return _in_use(account, queue, best, amount)
    return None


def _ceiling(state: ClusterState, account: Account, quota: FlavorQuota) -> int | None:
    """None where that depends on Cohorts that could not be read."""
    if account.parent and state.unread(COHORTS):
        return None if quota.borrowing_limit is None else quota.nominal + quota.borrowing_limit
    return account.ceiling(quota.key)


def _in_use(account: Account, queue: ClusterQueue, quota: FlavorQuota, amount: int) -> Hold:
    excess, remarks = Excess(quota.resource, amount, quota.nominal, quota.used), []
    available, own = max(0, account.available(quota.key)), max(0, quota.nominal - quota.used)
    if queue.cohort and available < own:
        remarks.append(
            f"Others in the cohort {queue.cohort} have borrowed {amount_of(quota.resource, own - available)}."
        )
    elif queue.cohort:
        at_limit = quota.borrowing_limit is not None and quota.used + available >= quota.nominal + quota.borrowing_limit
        lender = "Its borrowing limit allows" if at_limit else f"The cohort {queue.cohort} can lend"
        remarks.append(f"{lender} it {amount_of(quota.resource, available - own)} more.")
    return Hold(HoldReason.QUOTA_IN_USE, f"ClusterQueue {queue.name}", excess, remarks=tuple(remarks))

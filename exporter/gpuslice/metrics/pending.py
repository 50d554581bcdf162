"""Pending pods."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from gpuslice.causes.pending import PendingPod
from gpuslice.cluster.teams import Teams
from gpuslice.metrics.caps import in_turns
from gpuslice.metrics.declare import Metric, Samples
from gpuslice.metrics.workloads import NO_TEAMS, WORKLOAD, workload_labels
from gpuslice.model.jobs import JobRef, workload_of

NAMED_PER_CAUSE = 20

_GROUP = ("namespace", "resource", "units", "cause")

PODS = Metric("pending_pods", _GROUP, "Pods that wait for this many units, by cause.")
LONGEST = Metric("pending_longest_wait_seconds", _GROUP, "The age of the oldest such pod.")
NAMED = Metric(
    "pending_pod_wait_seconds",
    (*_GROUP, "pod", "excuse", "unsure", "led_by", *WORKLOAD),
    f"The age of each of the {NAMED_PER_CAUSE} oldest pods of each cause, those with no excuse first, "
    "and the namespaces taking turns. "
    "An excuse is preempting, other_scheduler, negative_priority or scaling_up. `unsure` is true where something that "
    "could not be read, or is not modelled, could change the cause. In a gang, `led_by` is on all but one pod, and "
    "names that one.",
)


def collect_pending(
    out: Samples,
    pending_pods: Sequence[PendingPod],
    now: float,
    batch_schedulers: Collection[str] = (),
    teams: Teams = NO_TEAMS,
) -> None:
    """The pods come oldest first."""
    groups: dict[tuple[str, ...], list[PendingPod]] = defaultdict(list)
    for pending_pod in pending_pods:
        groups[_group(pending_pod)].append(pending_pod)
    for group, pods in groups.items():
        out.add(LONGEST, _age(pods[0], now), *group)
        out.add(PODS, len(pods), *group)
    named: dict[str, int] = defaultdict(int)
    leaders: dict[JobRef, str] = {}
    rows = []
    for pending_pod in pending_pods:
        leader = (
            leaders.setdefault(pending_pod.gang.job, pending_pod.pod.name) if pending_pod.gang else pending_pod.pod.name
        )
        rows.append(
            (pending_pod.excuse(now, batch_schedulers), "" if leader == pending_pod.pod.name else leader, pending_pod)
        )
    turns = in_turns(rows, lambda row: (row[2].pod.namespace, row[2].diagnosis.cause, bool(row[0]), bool(row[1])))
    for _, (excuse, led_by, pending_pod) in sorted(turns, key=lambda each: (bool(each[1][0]), bool(each[1][1]))):
        named[pending_pod.diagnosis.cause] += 1
        if named[pending_pod.diagnosis.cause] <= NAMED_PER_CAUSE:
            unsure = "true" if pending_pod.is_unsure else ""
            pod, gang = pending_pod.pod, pending_pod.gang
            workload = workload_labels(gang.job if gang else workload_of(pod), pod, teams)
            out.add(NAMED, _age(pending_pod, now), *_group(pending_pod), pod.name, excuse, unsure, led_by, *workload)


def _group(pending_pod: PendingPod) -> tuple[str, ...]:
    asked = pending_pod.diagnosis
    return pending_pod.pod.namespace, asked.resource, str(asked.units), asked.cause


def _age(pending_pod: PendingPod, now: float) -> int | None:
    return None if pending_pod.pod.created is None else max(0, int(now - pending_pod.pod.created))

"""Pending pods."""

from collections import Counter
from collections.abc import Collection, Sequence

from gpuslice.analysis.scheduling.pending import Blocker
from gpuslice.metrics.declare import Metric, Samples
from gpuslice.model.jobs import JobRef

NAMED_PER_CAUSE = 20

_GROUP = ("namespace", "resource", "units", "cause")

PODS = Metric("pending_pods", _GROUP, "Pods that wait for this many units, by cause.")
LONGEST = Metric("pending_longest_wait_seconds", _GROUP, "The age of the oldest such pod.")
NAMED = Metric(
    "pending_pod_wait_seconds",
    (*_GROUP, "pod", "excuse", "unsure", "led_by"),
    f"The age of each of the {NAMED_PER_CAUSE} oldest pods of each cause, those with no excuse first. "
    "An excuse is preempting, other_scheduler, negative_priority or scaling_up. `unsure` is true where something that "
    "could not be read, or is not modelled, could change the cause. In a gang, `led_by` is on all but one pod, and "
    "names that one.",
)


def collect_pending(
    out: Samples, blockers: Sequence[Blocker], now: float, batch_schedulers: Collection[str] = ()
) -> None:
    """The blockers come oldest first."""
    groups: Counter[tuple[str, ...]] = Counter()
    named: Counter[str] = Counter()
    for blocker in blockers:
        groups[group := _group(blocker)] += 1
        if groups[group] == 1:
            out.add(LONGEST, _age(blocker, now), *group)
    for group, pods in groups.items():
        out.add(PODS, pods, *group)
    leaders: dict[JobRef, str] = {}
    rows = []
    for blocker in blockers:
        leader = leaders.setdefault(blocker.gang.job, blocker.pod.name) if blocker.gang else blocker.pod.name
        rows.append((blocker.excuse(now, batch_schedulers), "" if leader == blocker.pod.name else leader, blocker))
    for excuse, led_by, blocker in sorted(rows, key=lambda row: (bool(row[0]), bool(row[1]))):
        named[blocker.diagnosis.cause] += 1
        if named[blocker.diagnosis.cause] <= NAMED_PER_CAUSE:
            unsure = "true" if blocker.is_unsure else ""
            out.add(NAMED, _age(blocker, now), *_group(blocker), blocker.pod.name, excuse, unsure, led_by)


def _group(blocker: Blocker) -> tuple[str, ...]:
    asked = blocker.diagnosis
    return blocker.pod.namespace, asked.resource, str(asked.units), asked.cause


def _age(blocker: Blocker, now: float) -> int | None:
    return None if blocker.pod.created is None else max(0, int(now - blocker.pod.created))

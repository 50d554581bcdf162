"""Pending pods."""

from collections import Counter
from collections.abc import Sequence

from gpuslice.analysis.scheduling.pending import Blocker
from gpuslice.metrics.declare import Metric, Samples

NAMED_PER_CAUSE = 20

_GROUP = ("namespace", "resource", "units", "cause")

PODS = Metric("pending_pods", _GROUP, "Pods that wait for this many units, by cause.")
LONGEST = Metric("pending_longest_wait_seconds", _GROUP, "The age of the oldest such pod.")
NAMED = Metric(
    "pending_pod_wait_seconds",
    (*_GROUP, "pod", "excuse", "unsure"),
    f"The age of each of the {NAMED_PER_CAUSE} oldest pods of each cause, those with no excuse first. "
    "An excuse is preempting, other_scheduler or negative_priority. `unsure` is true where something that could not "
    "be read, or is not modelled, could change the cause.",
)


def collect_pending(out: Samples, blockers: Sequence[Blocker], now: float) -> None:
    """The blockers come oldest first."""
    groups: Counter[tuple[str, ...]] = Counter()
    named: Counter[str] = Counter()
    for blocker in blockers:
        groups[group := _group(blocker)] += 1
        if groups[group] == 1:
            out.add(LONGEST, _age(blocker, now), *group)
    for group, pods in groups.items():
        out.add(PODS, pods, *group)
    for blocker in sorted(blockers, key=lambda blocker: bool(blocker.excuse)):
        asked = blocker.diagnosis
        named[asked.cause] += 1
        if named[asked.cause] <= NAMED_PER_CAUSE:
            unsure = "true" if asked.unchecked or asked.unmodelled else ""
            out.add(NAMED, _age(blocker, now), *_group(blocker), blocker.pod.name, blocker.excuse, unsure)


def _group(blocker: Blocker) -> tuple[str, ...]:
    asked = blocker.diagnosis
    return blocker.pod.namespace, asked.resource, str(asked.units), asked.cause


def _age(blocker: Blocker, now: float) -> int | None:
    return None if blocker.pod.created is None else max(0, int(now - blocker.pod.created))

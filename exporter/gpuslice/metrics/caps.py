"""Limits on the series that tenants can make, so that none fills Prometheus or crowds the others out."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from operator import itemgetter
from typing import TypeVar

from gpuslice.cluster.pools import OTHER
from gpuslice.metrics.declare import Metric, Series

T = TypeVar("T")

PER_NAMESPACE, PER_FAMILY = 100, 5000
_RESOURCES = 8
"""How many resources keep their name among one namespace's folded series."""
_BOUNDED_BY = {"node", "pod", "name"}
"""A family with one of these has series only for what holds GPUs, or for a fixed number of the oldest waits."""


def is_capped(metric: Metric) -> bool:
    return "namespace" in metric.labels and _BOUNDED_BY.isdisjoint(metric.labels)


def in_turns(items: Iterable[T], namespace: Callable[[T], Hashable]) -> list[tuple[int, T]]:
    """Each namespace's first, then each one's second, and so on, each with its turn."""
    turns: dict[Hashable, Iterator[int]] = defaultdict(count)
    numbered = [(next(turns[namespace(item)]), item) for item in items]
    return sorted(numbered, key=itemgetter(0))


def capped(metric: Metric, series: Series) -> Series:
    """Series past a limit are folded together, so that sums and longest waits stay true by namespace and cause."""
    if len(series) <= PER_NAMESPACE or not is_capped(metric):
        return series
    at = metric.labels.index("namespace")
    ordered = in_turns(sorted(series, key=lambda labels: [(len(text), text) for text in labels]), itemgetter(at))
    kept = {labels: series[labels] for turn, labels in ordered[:PER_FAMILY] if turn < PER_NAMESPACE}
    named = {labels[at] for labels in kept}
    resources: dict[str, set[str]] = defaultdict(set)
    for labels in (labels for _, labels in ordered if labels not in kept):
        written = dict(zip(metric.labels, labels, strict=True))
        namespace = labels[at] if labels[at] in named else OTHER
        if len(resources[namespace]) < _RESOURCES:
            resources[namespace].add(written.get("resource", ""))
        stay = {"namespace": namespace, "cause": written.get("cause", "")}
        if written.get("resource") in resources[namespace]:
            stay["resource"] = written["resource"]
        folded = tuple(stay.get(label, OTHER) for label in metric.labels)
        values = [each for each in (kept.get(folded), series[labels]) if isinstance(each, int | float)]
        kept[folded] = max(values) if metric.name.endswith("_seconds") else sum(values)
    return kept

"""Samples, to Prometheus's text format."""

from collections.abc import Iterable

from prometheus_client import generate_latest
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector, CollectorRegistry

from gpuslice.metrics.declare import PREFIX, Distribution, Metric, Samples, Series

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _OneFamily(Collector):
    def __init__(self, metric: Metric, series: Series) -> None:
        self._metric = metric
        self._series = series

    def collect(self) -> Iterable[Family]:
        metric, name = self._metric, PREFIX + self._metric.name
        family = Family(name.removesuffix("_total"), metric.help, metric.kind)
        for values, value in sorted(self._series.items()):
            # To Prometheus an empty label is an absent one.
            labels = {label: text for label, text in zip(metric.labels, values, strict=True) if text}
            if not isinstance(value, Distribution):
                family.add_sample(name, labels, value)
                continue
            if metric.kind == "histogram":
                for bound, count in (*value.buckets, ("+Inf", value.count)):
                    family.add_sample(f"{name}_bucket", {**labels, "le": str(bound)}, count)
            family.add_sample(f"{name}_count", labels, value.count)
            family.add_sample(f"{name}_sum", labels, value.total)
        return [family]


class Renderer:
    """Formatting is the costly step and most families seldom change, so each is formatted only when it does."""

    def __init__(self) -> None:
        self._families: dict[Metric, tuple[Series, bytes]] = {}

    def render(self, *parts: Samples) -> bytes:
        """Each metric must be in one part only."""
        families = {}
        for samples in parts:
            for metric, series in samples.by_metric.items():
                last = self._families.get(metric)
                same = last and (last[0] is series or last[0] == series)
                families[metric] = series, last[1] if last and same else _format(metric, series)
        self._families = families
        return b"".join(families[metric][1] for metric in sorted(families, key=lambda metric: metric.name))


def _format(metric: Metric, series: Series) -> bytes:
    registry = CollectorRegistry()
    registry.register(_OneFamily(metric, series))
    return generate_latest(registry)

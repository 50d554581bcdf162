"""Pods that the scheduler preempts."""

from collections import Counter
from collections.abc import Iterable, Iterator

from gpuslice.cluster.fractions import card_request
from gpuslice.cluster.units import gpu_request
from gpuslice.metrics.declare import Metric, Samples
from gpuslice.model.cluster import Change
from gpuslice.model.pods import Pod, PodRef
from gpuslice.model.resources import NVIDIA_DRIVER, GpuResources

PREEMPTED = Metric(
    "preempted_pods_total",
    ("namespace", "resource"),
    "GPU pods that kube-scheduler has preempted since the exporter started. It is 0 once a namespace has held any.",
    "counter",
)


class Preemptions:
    """A victim is soon gone, so it is counted as its change comes by."""

    def __init__(self, resources: GpuResources) -> None:
        self._resources = resources
        self._counts: Counter[tuple[str, str]] = Counter()
        self._counted: set[tuple[PodRef, float | None]] = set()

    def watching(self, changes: Iterable[Change]) -> Iterator[Change]:
        for change in changes:
            if isinstance(pod := change.item, Pod) and pod.node and pod.may_use_devices:
                is_new = pod.preempted and (pod.ref, pod.created) not in self._counted
                for resource in self._held(pod):
                    self._counts[pod.namespace, resource] += is_new
                if is_new:
                    self._counted.add((pod.ref, pod.created))
                if not change.present:
                    self._counted.discard((pod.ref, pod.created))
            yield change

    def _held(self, pod: Pod) -> Iterable[str]:
        if pod.claims:
            return [NVIDIA_DRIVER]
        if whole := gpu_request(pod.spec, self._resources):
            return whole
        request = card_request(pod.spec, self._resources)
        return [request.resource] if request else []

    def collect(self, out: Samples) -> None:
        for labels, count in self._counts.items():
            out.add(PREEMPTED, count, *labels)

"""The cluster exporter."""

import threading
import time
from collections.abc import Sequence

from gpuslice.analysis.cluster import ClusterReport, analyse_cluster
from gpuslice.metrics.declare import Samples
from gpuslice.metrics.exporter import collect_build, collect_sources
from gpuslice.metrics.pending import collect_pending
from gpuslice.metrics.pools import collect_pools
from gpuslice.metrics.render import Renderer
from gpuslice.model.resources import GpuResources
from gpuslice.server.cluster_page import draw_cluster
from gpuslice.server.page import draw_page
from gpuslice.server.refresh import Rendering
from gpuslice.sources.health import Health
from gpuslice.sources.kubernetes.whole import ClusterObjects


class ClusterExporter:
    def __init__(self, objects: ClusterObjects, resources: GpuResources, pool_label: str | None) -> None:
        self._objects = objects
        self._resources = resources
        self._pool_label = pool_label
        self._renderer = Renderer()
        self._version: object = None
        self._report: ClusterReport | None = None
        self._standing = Samples()
        """The samples that change only when the objects do."""
        self.healths: Sequence[Health] = [objects.mirror.health]

    def start(self, stop: threading.Event) -> None:
        self._objects.mirror.start(stop)

    def render(self) -> Rendering:
        ready = all(health.tried for health in self.healths)
        statuses = [health.status() for health in self.healths]
        self._analyse()
        report, now, samples = self._report, time.time(), Samples()
        collect_build(samples, simulated=False)
        collect_sources(samples, statuses)
        if report:
            collect_pending(samples, report.blockers, now)
        metrics = self._renderer.render(self._standing, samples)
        return Rendering(metrics, lambda: draw_page("cluster", [], draw_cluster(report, statuses, now)), ready)

    def _analyse(self) -> None:
        mirror = self._objects.mirror
        version = mirror.changes, mirror.health.fresh
        if version == self._version:
            return
        self._report, self._standing, self._version = None, Samples(), None
        if version[1]:
            self._report = analyse_cluster(self._objects.read(), self._resources, self._pool_label)
            collect_pools(self._standing, self._report)
        self._version = version

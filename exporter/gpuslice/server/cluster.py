"""The cluster exporter."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from gpuslice.analysis.cluster import ClusterReport, analyse_cluster
from gpuslice.metrics.declare import Samples
from gpuslice.metrics.dra import collect_dra
from gpuslice.metrics.exporter import collect_build, collect_sources
from gpuslice.metrics.pending import collect_pending
from gpuslice.metrics.pools import collect_pools
from gpuslice.metrics.render import Renderer
from gpuslice.model.resources import GpuResources
from gpuslice.present.cluster_page import draw_cluster
from gpuslice.present.page import draw_page
from gpuslice.server.refresh import Rendering
from gpuslice.sources.health import Health
from gpuslice.sources.kubernetes.whole_cluster import ClusterClaims, ClusterObjects


class ClusterExporter:
    def __init__(
        self, objects: ClusterObjects, claims: ClusterClaims | None, resources: GpuResources, pool_label: str | None
    ) -> None:
        self._objects = objects
        self._claims = claims
        self._mirrors = [source.mirror for source in (objects, claims) if source]
        self._resources = resources
        self._pool_label = pool_label
        self._renderer = Renderer()
        self._version: object = None
        self._report: ClusterReport | None = None
        self._standing = Samples()
        """The samples that change only when the objects do."""
        self.healths: Sequence[Health] = [mirror.health for mirror in self._mirrors]

    def start(self, stop: threading.Event) -> None:
        for mirror in self._mirrors:
            mirror.start(stop)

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
        version = [(mirror.changes, mirror.health.fresh) for mirror in self._mirrors]
        if version == self._version:
            return
        self._report, self._standing, self._version = None, Samples(), None
        if self._objects.mirror.health.fresh:
            dra = self._claims.read() if self._claims and self._claims.mirror.health.fresh else None
            self._report = analyse_cluster(replace(self._objects.read(), dra=dra), self._resources, self._pool_label)
            collect_pools(self._standing, self._report)
            collect_dra(self._standing, self._report.claims, self._resources)
        self._version = version

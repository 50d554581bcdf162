"""Both exporters on the simulated fleet."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from gpuslice.analysis.cluster import analyse_cluster
from gpuslice.analysis.node.report import NodeReport, analyse_node
from gpuslice.analysis.probe.estimate import estimate
from gpuslice.analysis.probe.guards import Action
from gpuslice.analysis.probe.record import DeviceProbe
from gpuslice.demo.fleet import Fleet
from gpuslice.metrics.declare import Samples
from gpuslice.metrics.dra import collect_dra
from gpuslice.metrics.exporter import collect_build, collect_sources
from gpuslice.metrics.node import collect_node
from gpuslice.metrics.pending import collect_pending
from gpuslice.metrics.pools import collect_pools
from gpuslice.metrics.render import Renderer
from gpuslice.model.health import SourceStatus
from gpuslice.model.probe import Policy
from gpuslice.model.resources import GpuResources
from gpuslice.model.snapshot import NodeSnapshot
from gpuslice.present.cluster_page import draw_cluster
from gpuslice.present.page import draw_page
from gpuslice.server.refresh import Rendering
from gpuslice.sources.health import Health

_POLICY = Policy()
_RESOURCES = GpuResources()


class DemoExporter:
    healths: Sequence[Health] = ()

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._renderer = Renderer()
        self._probes: dict[str, DeviceProbe] = {}

    def start(self, stop: threading.Event) -> None:
        """The fleet moves with the clock, and needs no threads."""

    def render(self) -> Rendering:
        return self.render_at(time.time())

    def render_at(self, now: float) -> Rendering:
        if not self._probes:
            # The guards want to have watched the tenants for a while.
            for snapshot in self._fleet.snapshots(now):
                self._analyse(replace(snapshot, now=now - _POLICY.patience))
        reports = [self._analyse(snapshot) for snapshot in self._fleet.snapshots(now)]
        samples = Samples()
        collect_build(samples, simulated=True)
        for report in reports:
            collect_node(samples, report)
        cluster = analyse_cluster(self._fleet.cluster(now), _RESOURCES, None)
        sources = [SourceStatus(name, True, now) for name in ("kubernetes", "dra")]
        collect_sources(samples, sources)
        collect_pools(samples, cluster)
        collect_dra(samples, cluster.claims, _RESOURCES)
        collect_pending(samples, cluster.blockers, now)
        return Rendering(
            self._renderer.render(samples),
            lambda: draw_page("demo", reports, draw_cluster(cluster, sources, now), simulated=True),
        )

    def _analyse(self, snapshot: NodeSnapshot) -> NodeReport:
        report, now = analyse_node(snapshot, _RESOURCES), snapshot.now
        records = {}
        for device in report.devices:
            uuid = device.device.uuid
            probe = self._probes.get(uuid, DeviceProbe())
            probe = probe.after_reading(report, device, _POLICY, now, worker_available=True)
            probing = probe.verdict.action is Action.PROBE
            if probing and now - probe.latest_at >= _POLICY.interval:
                trace = self._fleet.trace(uuid, now)
                if sample := estimate(trace):
                    probe = probe.after_sample(sample, trace.host_seconds, now)
            self._probes[uuid] = probe
            records[uuid] = probe.record(now, 3 * _POLICY.interval, has_context=probing)
        return replace(report, snapshot=replace(snapshot, probes=records))

"""The real exporters, on the simulated fleet's sources, served as one."""

import threading
import time
from collections.abc import Callable, Sequence

from gpuslice.demo.fleet import Fleet
from gpuslice.demo.prices import PRICES
from gpuslice.demo.sources import Clock, SimulatedCluster, SimulatedNode, SimulatedWorker
from gpuslice.metrics.declare import Samples
from gpuslice.metrics.exporter import collect_build
from gpuslice.metrics.render import Renderer
from gpuslice.model.probe import Policy
from gpuslice.model.resources import GpuResources
from gpuslice.present.cluster_page import draw_cluster
from gpuslice.present.page import draw_page
from gpuslice.server.cluster import ClusterExporter, Settings
from gpuslice.server.node import NodeExporter
from gpuslice.server.prober import Prober, Step
from gpuslice.server.refresh import Rendering
from gpuslice.sources.health import Health

_POLICY = Policy()


def _nothing() -> None:
    """The fleet moves with the clock, so there is nobody to wake."""


class DemoExporter:
    healths: Sequence[Health] = ()

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._renderer = Renderer()
        self._clock, self._probe_clock = Clock(), Clock()
        self._cluster = ClusterExporter(
            SimulatedCluster(fleet, self._clock), Settings(prices=PRICES, simulated=True), _nothing, clock=self._clock
        )
        self._nodes = [
            NodeExporter(machine.node.name, GpuResources(), SimulatedNode(machine), self._prober(), clock=self._clock)
            for machine in fleet.machines
        ]
        self._has_watched = False

    def _prober(self) -> Prober:
        return Prober(
            _POLICY,
            timeout=1,
            stale_after=3 * _POLICY.interval,
            notify=_nothing,
            clock=self._probe_clock,
            new_worker=lambda device: SimulatedWorker(self._fleet, device.uuid, self._clock),
            run=lambda step: step(),
        )

    def start(self, stop: threading.Event) -> None:
        """It needs no threads."""

    def render(self) -> Rendering:
        return self.render_at(time.time())

    def render_at(self, now: float) -> Rendering:
        samples, draw = self.collect_at(now)
        return Rendering(self._renderer.render(samples), draw, api=self._cluster.routes())

    def collect_at(self, now: float) -> tuple[Samples, Callable[[], str]]:
        """The samples, and what draws the page."""
        self._clock.now = now
        if not self._has_watched:
            # The guards want to have watched the tenants for a while, and the first scrape is to have samples.
            self._probe(now - _POLICY.patience)
            self._has_watched = True
        self._probe(now)
        samples = Samples()
        collect_build(samples, simulated=True)
        reports = [node.collect(samples, samples) for node in self._nodes]
        cluster, sources = self._cluster.collect(samples, samples)
        return samples, lambda: draw_page("demo", reports, draw_cluster(cluster, sources, now), simulated=True)

    def _probe(self, now: float) -> None:
        self._probe_clock.now = now
        for node in self._nodes:
            for _ in Step:
                if not node.probe():
                    break

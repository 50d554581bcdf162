"""The node exporter: its sources, joined into snapshots."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gpuslice.analysis.node.report import NodeReport, analyse_node
from gpuslice.metrics.declare import Samples
from gpuslice.metrics.exporter import collect_build
from gpuslice.metrics.node import collect_node
from gpuslice.metrics.render import Renderer
from gpuslice.model.devices import Device, NvmlReading
from gpuslice.model.kubelet import KubeletReading
from gpuslice.model.resources import GpuResources
from gpuslice.model.snapshot import NodeSnapshot
from gpuslice.present.driver import hidden_mig_devices, no_persistence
from gpuslice.present.page import draw_page
from gpuslice.server.polling import Polled
from gpuslice.server.prober import Prober
from gpuslice.server.refresh import Rendering
from gpuslice.sources.driver import read_host
from gpuslice.sources.health import Health
from gpuslice.sources.procfs import Procfs

if TYPE_CHECKING:  # With no cluster, its libraries need not be installed.
    from gpuslice.sources.kubernetes.one_node import LocalObjects, LocalSlices

log = logging.getLogger(__name__)


@dataclass(slots=True)
class NodeSources:
    """None is a source that is switched off."""

    procfs: Procfs
    objects: "LocalObjects | None" = None
    slices: "LocalSlices | None" = None
    kubelet: Polled[KubeletReading] | None = None
    nvml: Polled[NvmlReading] | None = None
    cuda: Polled[tuple[Device, ...]] | None = None

    def nvml_once_tried(self) -> NvmlReading | None:
        """CUDA is asked about the devices that NVML lists, so at the start it lets NVML go first."""
        deadline = time.monotonic() + 3
        while self.nvml and not self.nvml.health.tried and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.nvml.value if self.nvml else None


def counting_failures(read: Callable[[], NvmlReading], health: Health) -> Callable[[], NvmlReading]:
    def counted() -> NvmlReading:
        reading = read()
        for failure in reading.failures:
            health.complain(failure)
        return reading

    return counted


class DriverWarnings:
    """Logs what the operator must mend, once each time that it begins."""

    def __init__(self) -> None:
        self._standing: set[str] = set()
        self._first_hiding: NvmlReading | None = None

    def observe(self, report: NodeReport) -> None:
        nvml = report.snapshot.nvml
        if nvml is None:
            return
        warnings = set()
        if cards := nvml.cards_without_persistence:
            warnings.add(no_persistence(cards))
        if report.hidden_mig_devices:
            # The kubelet may only have been read later than NVML, so the next reading must agree.
            self._first_hiding = self._first_hiding or nvml
            if nvml is not self._first_hiding:
                warnings.add(hidden_mig_devices(report.hidden_mig_devices))
        else:
            self._first_hiding = None
        for warning in sorted(warnings - self._standing):
            log.warning("source nvml: %s", warning)
        self._standing = warnings


class NodeExporter:
    def __init__(
        self,
        name: str,
        resources: GpuResources,
        sources: NodeSources,
        prober: Prober,
        *,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._clock = clock
        self._warnings = DriverWarnings()
        self._name = name
        self._resources = resources
        self._sources = sources
        self._prober = prober
        self._renderer = Renderer()
        self._mirrors = [source.mirror for source in (sources.objects, sources.slices) if source]
        self._polled = [source for source in (sources.kubelet, sources.nvml, sources.cuda) if source]
        self.healths: Sequence[Health] = [mirror.health for mirror in self._mirrors] + [p.health for p in self._polled]

    def start(self, stop: threading.Event) -> None:
        epoch = time.monotonic()
        for mirror in self._mirrors:
            mirror.start(stop)
        for source in self._polled:
            source.start(stop, epoch)
        self._prober.start(stop, self._analyse_anew)

    def render(self) -> Rendering:
        ready = all(health.tried for health in self.healths)
        report = self._analyse()
        self._warnings.observe(report)
        report = replace(report, snapshot=replace(report.snapshot, probes=self._prober.observe(report)))
        samples = Samples()
        collect_build(samples, simulated=False)
        collect_node(samples, report)
        return Rendering(self._renderer.render(samples), lambda: draw_page(f"node {self._name}", [report]), ready)

    def _analyse_anew(self) -> NodeReport:
        if self._sources.nvml:
            self._sources.nvml.poll()
        return self._analyse()

    def _analyse(self) -> NodeReport:
        sources = self._sources
        statuses = tuple(health.status() for health in self.healths)
        nvml = sources.nvml.value if sources.nvml else None
        cuda = sources.cuda.value if sources.cuda else None
        snapshot = NodeSnapshot(
            self._name,
            self._clock(),
            objects=sources.objects.read() if sources.objects else None,
            kubelet=sources.kubelet.value if sources.kubelet else None,
            slices=sources.slices.read() if sources.slices else (),
            nvml=nvml,
            cuda=cuda,
            host=read_host(sources.procfs, nvml, cuda),
            probe_pids=self._prober.pids(),
            sources=statuses,
        )
        return analyse_node(snapshot, self._resources)

"""The cluster exporter."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol

from gpuslice.causes.other import Unknown
from gpuslice.causes.uncertainty import because
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.teams import Teams
from gpuslice.cluster.work import Allowance, Missing
from gpuslice.integrations import INTEGRATIONS
from gpuslice.integrations.dra.holdings import DraHoldings
from gpuslice.integrations.dra.model import Claim, Slice
from gpuslice.metrics.cards import collect_cluster_cards
from gpuslice.metrics.declare import Samples
from gpuslice.metrics.dra import collect_dra
from gpuslice.metrics.exporter import UNANALYSED, collect_build, collect_optional_kinds, collect_sources
from gpuslice.metrics.jobs import collect_job_waits, collect_jobs
from gpuslice.metrics.pending import collect_pending
from gpuslice.metrics.pools import collect_pools
from gpuslice.metrics.preemptions import Preemptions
from gpuslice.metrics.render import Renderer, render_once
from gpuslice.metrics.stuck import collect_stuck
from gpuslice.model.causes import Finding
from gpuslice.model.cluster import Change, Cluster, Namespace, Unread
from gpuslice.model.frozen import EMPTY, frozen
from gpuslice.model.health import SourceStatus
from gpuslice.model.jobs import Job, JobRef
from gpuslice.model.pods import PodRef
from gpuslice.model.resources import GpuResources
from gpuslice.overview.cluster_report import ClusterReport, analyse_state
from gpuslice.overview.domains import NVLINK_DOMAIN
from gpuslice.present.cluster_page import draw_cluster, draw_public_cluster
from gpuslice.present.page import draw_page
from gpuslice.server.api import Api, ClusterSnapshot
from gpuslice.server.refresh import WAY_IN, Rendering, Routes
from gpuslice.sources.health import Health

log = logging.getLogger(__name__)

_UNANALYSED = (Missing.NODE_SHARE, Missing.REQUEST_SHARE, Missing.FAULT)
_ROUND_STEPS = 400_000
"""What one round may spend on searching for devices. The rest is done in the next, after the numbers are out."""


class Feed(Protocol):
    @property
    def healths(self) -> Sequence[Health]: ...

    @property
    def tried(self) -> bool: ...

    @property
    def fresh(self) -> bool: ...

    def start(self, stop: threading.Event) -> None: ...

    def statuses(self) -> list[SourceStatus]: ...

    def optional_kinds(self) -> Mapping[str, bool]: ...

    def changes(self) -> Iterable[Change]: ...


@frozen
class Settings:
    resources: GpuResources = GpuResources(INTEGRATIONS)
    pool_label: str | None = None
    dra_devices: bool = True
    batch_schedulers: frozenset[str] = frozenset()
    prices: Mapping[str, float] = EMPTY
    simulated: bool = False
    team_label: str = ""
    topology_labels: tuple[str, ...] = (NVLINK_DOMAIN,)


class ClusterExporter:
    def __init__(
        self, feed: Feed, settings: Settings, notify: Callable[[], None], *, clock: Callable[[], float] = time.time
    ) -> None:
        self._feed = feed
        self._settings = settings
        self._notify = notify
        self._clock = clock
        self._state = ClusterState(Cluster(), settings.resources)
        self._preemptions = Preemptions(settings.resources)
        self._renderer = Renderer()
        self._analysed: int | None = None
        """The state's version that the report is whole for."""
        self._report: ClusterReport | None = None
        self._standing = Samples()
        """The samples that change only when the objects do."""
        self._unanalysed: set[PodRef | JobRef] = set()
        self._teams = Teams()
        self._api = Api(settings.resources, settings.pool_label, clock, simulated=settings.simulated)
        self._moment: ClusterSnapshot | None = None
        self.healths = feed.healths

    def start(self, stop: threading.Event) -> None:
        self._feed.start(stop)

    def render(self) -> Rendering:
        self._api.let_finish()
        ready, own, samples = self._feed.tried, Samples(), Samples()
        collect_build(own, simulated=False)
        report, statuses = self.collect(own, samples)
        now = self._clock()
        return Rendering(
            self._renderer.render(own, samples),
            lambda: draw_page("cluster", [], draw_cluster(report, statuses, now)),
            ready,
            lambda: render_once(own),
            self.routes(),
            lambda: draw_page("cluster", [], draw_public_cluster(report, statuses, WAY_IN)),
        )

    def routes(self) -> Routes:
        return partial(self._api.answer, self._moment)

    def collect(self, own: Samples, samples: Samples) -> tuple[ClusterReport | None, list[SourceStatus]]:
        """`own` gets what is said of the exporter itself."""
        statuses = self._feed.statuses()
        collect_sources(own, statuses)
        collect_optional_kinds(own, self._feed.optional_kinds())
        self._analyse()
        samples.include(self._standing)
        self._preemptions.collect(samples)
        if report := self._report:
            now, batch_schedulers, teams = self._clock(), self._settings.batch_schedulers, self._teams
            collect_pending(samples, report.pending_pods, now, batch_schedulers, teams)
            collect_jobs(samples, report.jobs, now, teams)
            collect_job_waits(samples, report.jobs, report.pending_pods, now, batch_schedulers, teams)
            collect_stuck(samples, report.waits.unsettled, now, teams)
        return self._report, statuses

    def _analyse(self) -> None:
        state, fresh = self._state, self._feed.fresh
        state.apply(self._preemptions.watching(self._feed.changes()))
        if fresh and self._analysed == state.version:
            return
        self._report, self._standing, self._analysed, self._moment = None, Samples(), None, None
        if not fresh:
            return
        state.allowance = Allowance(_ROUND_STEPS, _ROUND_STEPS // 2)
        self._report = analyse_state(state, self._settings.pool_label, self._settings.topology_labels)
        self._moment = ClusterSnapshot(
            state.snapshot(Slice, Claim, Unread, Job), self._report.waits, self._report.demands
        )
        state.sweep()
        self._teams = Teams.by_label(self._settings.team_label, state.of(Namespace).values())
        collect_pools(self._standing, self._report)
        for claims, ledger in self._report.claims:
            if isinstance(claims, DraHoldings):
                collect_dra(
                    self._standing, claims, ledger, state.resources, self._teams, devices=self._settings.dra_devices
                )
        collect_cluster_cards(self._standing, self._report, self._settings.prices)
        self._note_unanalysed(self._report)
        if state.allowance.put_off:
            self._notify()
        else:
            self._analysed = state.version

    def _note_unanalysed(self, report: ClusterReport) -> None:
        """Each is named in the log once for as long as it lasts."""
        findings: dict[PodRef | JobRef, Finding] = {
            each.pod.ref: each.diagnosis.finding
            for each in report.pending_pods
            if self._unanalysed or isinstance(each.diagnosis.finding, Unknown)
        }
        findings |= {each.job: each.placement.finding for each in report.jobs if each.placement and not each.waiting}
        reasons = {
            name: because(found.uncertainty)
            for name, found in findings.items()
            if isinstance(found, Unknown) and found.uncertainty.missing in _UNANALYSED
        }
        for name in sorted(reasons.keys() - self._unanalysed):
            shown = f"{name.kind} {name.namespace}/{name.name}" if isinstance(name, JobRef) else name
            log.warning("the cause for %s is unknown, because %s", shown, reasons[name])
        self._unanalysed = (self._unanalysed & findings.keys()) | reasons.keys()
        self._standing.add(UNANALYSED, len(reasons))

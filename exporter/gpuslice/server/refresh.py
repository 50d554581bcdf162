"""The loop that renders after every change, so that a scrape only has to send bytes."""

import logging
import math
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from http import HTTPStatus
from typing import Protocol

from gpuslice.metrics.declare import Samples
from gpuslice.metrics.exporter import AGE
from gpuslice.metrics.render import render_once
from gpuslice.present.page import draw_page, tag
from gpuslice.sources.health import Health

log = logging.getLogger(__name__)

HEARTBEAT = 10.0
"""The longest time between renderings, for the values that move with the clock alone."""
_COALESCE = 0.03
_REST_SHARE, _LONGEST_REST = 2 / 3, 0.3
_STALLED = 120.0
_GZIP = 16 + zlib.MAX_WBITS


Routes = Callable[[str, str], tuple[HTTPStatus, bytes]]
"""From a path under /api/ and its query, to a status and JSON."""
BUSY = "it is busy with other requests; try again in a moment"
WAY_IN = (
    "details of pods and jobs go only to callers at 127.0.0.1 or ::1, and to those whom the web config authenticates; "
    "run `kubectl -n gpuslice port-forward deployment/gpuslice-cluster 19478` and ask http://localhost:19478, "
    "or have its operator add users with --web.config.file, or let everyone in with --open-api "
    "(webConfigSecret and cluster.openApi in the chart)"
)


def _behind(path: str, query: str) -> tuple[HTTPStatus, bytes]:
    return HTTPStatus.SERVICE_UNAVAILABLE, b'{"error":"its analysis is too far behind; see its log"}'


@lru_cache(maxsize=64)
def _age_family(age: float) -> bytes:
    samples = Samples()
    samples.add(AGE, age)
    return render_once(samples)


@dataclass(frozen=True)
class Rendering:
    families: bytes
    """All but the age, which is known only at the scrape."""
    draw_page: Callable[[], str]
    ready: bool = True
    own_families: Callable[[], bytes] = bytes
    """Those that are about the exporter itself."""
    api: Routes | None = None
    draw_public_page: Callable[[], str] | None = None
    """For those who may not read the details, if the page has any."""

    @cached_property
    def metrics(self) -> bytes:
        """As they are when no change waits."""
        return self.families + _age_family(0)

    def scrape(self, age: float, *, compressed: bool) -> tuple[bytes, bytes]:
        """The part that all scrapes share, and the rest."""
        if not compressed:
            return self.families, _age_family(age)
        start, compressor = self._compressed_start
        rest = compressor.copy()
        return start, rest.compress(_age_family(age)) + rest.flush()

    @cached_property
    def _compressed_start(self) -> tuple[bytes, "zlib._Compress"]:
        compressor = zlib.compressobj(level=1, wbits=_GZIP)
        return compressor.compress(self.families) + compressor.flush(zlib.Z_SYNC_FLUSH), compressor

    @cached_property
    def page(self) -> bytes:
        return self.draw_page().encode(errors="replace")

    @cached_property
    def public_page(self) -> bytes:
        return self.draw_public_page().encode(errors="replace") if self.draw_public_page else self.page

    @cached_property
    def withdrawn(self) -> "Rendering":
        """What is left of it once it is too old."""
        notice = tag("p", "The analysis is too far behind, so its numbers are withdrawn. See the exporter's log.")
        return Rendering(
            self.own_families(), lambda: draw_page("is behind", [], notice), self.ready, api=self.api and _behind
        )


class Exporter(Protocol):
    healths: Sequence[Health]

    def start(self, stop: threading.Event) -> None: ...

    def render(self) -> Rendering: ...


class Refresher:
    def __init__(self, stale_after: float | None = None, coalesce: float = 0) -> None:
        """Changes that come within `coalesce` seconds of one another share a rendering."""
        self._stale_after = stale_after or _STALLED
        self._coalesce = max(coalesce, _COALESCE)
        self._wake = threading.Event()
        self._lock = threading.Lock()
        self._rendering: Rendering | None = None
        self._rendered_at = time.monotonic()
        self._failing = False
        self._unseen_since = math.inf
        """When the oldest change came that no rendering has begun on."""
        self._in_work_since = math.inf
        """The same, for those that are being rendered."""

    def notify(self) -> None:
        with self._lock:
            self._unseen_since = min(self._unseen_since, time.monotonic())
        self._wake.set()

    @property
    def age(self) -> float:
        with self._lock:
            return round(max(0, time.monotonic() - min(self._unseen_since, self._in_work_since)), 2)

    @property
    def healthy(self) -> bool:
        return time.monotonic() - self._rendered_at < _STALLED

    @property
    def current(self) -> Rendering | None:
        """Never old numbers: None if rendering fails, and only the exporter's own series while it is too far behind."""
        rendering = self._rendering
        return rendering.withdrawn if rendering and self.age > self._stale_after else rendering

    def refresh(self, exporter: Exporter) -> None:
        with self._lock:
            self._in_work_since = min(self._in_work_since, self._unseen_since, time.monotonic())
            self._unseen_since = math.inf
        try:
            self._rendering, self._rendered_at, self._failing = exporter.render(), time.monotonic(), False
        except Exception:
            if not self._failing:
                log.exception("cannot render the metrics; please report this as a bug")
            self._rendering, self._failing = None, True
            return
        if (age := self.age) > self._stale_after:
            log.warning(
                "the analysis was %.0f s behind, so its numbers were withdrawn; give the exporter more CPU", age
            )
        self._in_work_since = math.inf

    def run(self, exporter: Exporter, stop: threading.Event) -> None:
        while not stop.is_set():
            self._wake.clear()
            expiries = [left for health in exporter.healths if (left := health.expires_in()) > 0]
            started = time.monotonic()
            self.refresh(exporter)
            # A rest in proportion to the work leaves time to the watches and the API, however fast changes come.
            rest_until = time.monotonic() + min((time.monotonic() - started) * _REST_SHARE, _LONGEST_REST)
            self._wake.wait(min([HEARTBEAT, *expiries]))
            coalesce_until = min(self._unseen_since, time.monotonic()) + self._coalesce
            stop.wait(max(coalesce_until, rest_until) - time.monotonic())

"""The loop that renders after every change, so that a scrape only has to send bytes."""

import gzip
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from gpuslice.sources.health import Health

log = logging.getLogger(__name__)

HEARTBEAT = 10.0
"""The longest time between renderings, for the values that move with the clock alone."""
_COALESCE = 0.03
_STALLED = 120.0


@dataclass(frozen=True)
class Rendering:
    metrics: bytes
    draw_page: Callable[[], str]
    ready: bool = True

    @cached_property
    def compressed(self) -> bytes:
        return gzip.compress(self.metrics, compresslevel=1)

    @cached_property
    def page(self) -> bytes:
        return self.draw_page().encode(errors="replace")


class Exporter(Protocol):
    healths: Sequence[Health]

    def start(self, stop: threading.Event) -> None: ...

    def render(self) -> Rendering: ...


class Refresher:
    def __init__(self) -> None:
        self._wake = threading.Event()
        self._rendering: Rendering | None = None
        self._rendered_at = time.monotonic()
        self._failing = False

    def notify(self) -> None:
        self._wake.set()

    @property
    def healthy(self) -> bool:
        return time.monotonic() - self._rendered_at < _STALLED

    @property
    def current(self) -> Rendering | None:
        """None rather than old numbers, if rendering fails or has stalled."""
        return self._rendering if self.healthy else None

    def refresh(self, exporter: Exporter) -> None:
        try:
            self._rendering, self._rendered_at, self._failing = exporter.render(), time.monotonic(), False
        except Exception:
            if not self._failing:
                log.exception("cannot render the metrics; please report this as a bug")
            self._rendering, self._failing = None, True

    def run(self, exporter: Exporter, stop: threading.Event) -> None:
        while not stop.is_set():
            self._wake.clear()
            expiries = [left for health in exporter.healths if (left := health.expires_in()) > 0]
            started = time.monotonic()
            self.refresh(exporter)
            # Resting as long as the work took leaves half of the time to the watches, however fast changes come.
            rest_until = time.monotonic() + min(time.monotonic() - started, 1.0)
            self._wake.wait(min([HEARTBEAT, *expiries]))
            stop.wait(max(_COALESCE, rest_until - time.monotonic()))

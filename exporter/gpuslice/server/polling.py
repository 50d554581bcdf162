"""Sources that are read on an interval."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from gpuslice.model.errors import SourceError
from gpuslice.sources.backoff import MAX_RETRY_DELAY
from gpuslice.sources.health import Health

T = TypeVar("T")

log = logging.getLogger(__name__)


class Polled(Generic[T]):
    """A `static` source's answer stays true until it changes, so repeating it is no news.

    `rest` tells from an answer for how many seconds the source must then be left alone.
    """

    def __init__(
        self,
        health: Health,
        interval: float,
        read: Callable[[], T],
        *,
        static: bool = False,
        rest: Callable[[T], float] = lambda _: 0.0,
    ) -> None:
        self.health = health
        self._interval = interval
        self._read = read
        self._static = static
        self._rest = rest
        self._rested_at = 0.0
        self._value: T | None = None
        self._up = False
        self._lock = threading.Lock()

    @property
    def value(self) -> T | None:
        return self._value if self.health.fresh else None

    def poll(self) -> None:
        """Returns just after a read. That can mean waiting out a rest, and callers that wait together share a read."""
        time.sleep(max(0, self._rested_at - time.monotonic()))
        with self._lock:
            read_meanwhile = self._rested_at > time.monotonic()
            if not read_meanwhile:
                self._read_now()

    def _read_now(self) -> None:
        began = time.monotonic()
        try:
            value = self._read()
        except Exception as error:
            log.debug("reading %s failed", self.health.name, exc_info=True)
            unexpected = SourceError(f"{error!r}; please report this as a bug")
            self._up = False
            self._begin_rest()
            self.health.fail(error if isinstance(error, SourceError) else unexpected)
            return
        news = not (self._static and self._up and value is self._value)
        self._value, self._up = value, True
        rest = self._begin_rest()
        if news:
            # The next read may be slower than this one, and is not overdue for that.
            next_within = rest + 2 * (time.monotonic() - began) if rest else 0.0
            self.health.succeed(lasting=self._static, next_within=next_within)

    def _begin_rest(self) -> float:
        """After a failure the last answer still decides, since trying costs the source as much."""
        rest = 0.0 if self._value is None else self._rest(self._value)
        self._rested_at = time.monotonic() + rest
        return rest

    def start(self, stop: threading.Event, epoch: float) -> None:
        """Sources with the same epoch are read together, and so cause one rendering."""

        def run() -> None:
            while not stop.is_set():
                self.poll()
                period = self._interval if self._up else min(self._interval, MAX_RETRY_DELAY)
                if self._static and not self._up:
                    period = MAX_RETRY_DELAY
                stop.wait(period - (time.monotonic() - epoch) % period)

        threading.Thread(target=run, name=f"poll-{self.health.name}", daemon=True).start()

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
    """A `static` source's answer stays true until it changes, so repeating it is no news."""

    def __init__(self, health: Health, interval: float, read: Callable[[], T], *, static: bool = False) -> None:
        self.health = health
        self._interval = interval
        self._read = read
        self._static = static
        self._value: T | None = None
        self._up = False
        self._lock = threading.Lock()

    @property
    def value(self) -> T | None:
        return self._value if self.health.fresh else None

    def poll(self) -> None:
        with self._lock:
            try:
                value = self._read()
            except Exception as error:
                log.debug("reading %s failed", self.health.name, exc_info=True)
                unexpected = SourceError(f"{error!r}; please report this as a bug")
                self._up = False
                self.health.fail(error if isinstance(error, SourceError) else unexpected)
                return
            news = not (self._static and self._up and value is self._value)
            self._value, self._up = value, True
            if news:
                self.health.succeed(lasting=self._static)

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

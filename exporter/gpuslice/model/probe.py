"""The probe's limits, its raw traces, and what is kept of them."""

from dataclasses import dataclass
from enum import StrEnum

BUDGET = 0.001
"""The most of a device's time that the probe may take."""

DURATION_BUCKETS = (0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1.0)


class Mode(StrEnum):
    AUTO = "auto"
    ALWAYS = "always"
    OFF = "off"


class State(StrEnum):
    PROBING = "probing"
    OFF = "off"
    NOT_SHARED = "not_shared"
    NO_RIVALS = "no_rivals"
    MPS = "mps"
    EXCLUSIVE = "exclusive"
    NEEDS_RECOVERY = "needs_recovery"
    LOW_MEMORY = "low_memory"
    TENANT_STARTING = "tenant_starting"
    WORKER_LIMIT = "worker_limit"
    PAUSED = "paused"
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Policy:
    """When the probe may run. Times are in seconds."""

    mode: Mode = Mode.AUTO
    interval: float = 15.0
    min_free: int = 2 * 2**30
    min_free_integrated: int = 2**30
    settle: float = 30.0
    patience: float = 180.0
    max_workers: int = 8
    devices: frozenset[str] = frozenset()
    """The UUIDs of the only devices to probe. Empty means all."""


@dataclass(frozen=True, slots=True)
class Limits:
    """The kernel's arguments, in their order."""

    gap_ns: int = 50_000
    """A longer step of the clock is a wait. A batch takes 5 µs at the slowest clock, and the timer ticks in 1."""
    min_running_ns: int = 2_000_000
    max_running_ns: int = 8_000_000
    max_elapsed_ns: int = 100_000_000
    cycles: int = 3
    capacity: int = 64

    @property
    def words(self) -> int:
        """The size of the kernel's output."""
        return _HEADER_WORDS + 2 * self.capacity


_HEADER_WORDS = 4
_STOPS = ("cycles", "gpu_time", "time_cap", "buffer_full", "clock_stuck")


@dataclass(frozen=True, slots=True)
class Trace:
    """One launch. Times are nanoseconds from the kernel's first look at the clock."""

    elapsed_ns: int
    gaps: tuple[tuple[int, int], ...]
    """The start and end of each wait."""
    stop: str
    sm_cycles: int
    """Counted while running only."""
    host_seconds: float

    @classmethod
    def from_words(cls, words: list[int], host_seconds: float) -> "Trace":
        """Read the kernel's output; spin.cu gives the layout."""
        elapsed, count, stop, sm_cycles = words[:_HEADER_WORDS]
        edges = words[_HEADER_WORDS : _HEADER_WORDS + 2 * count]
        return cls(elapsed, tuple(zip(edges[::2], edges[1::2], strict=True)), _STOPS[stop], sm_cycles, host_seconds)


@dataclass(frozen=True, slots=True)
class Estimate:
    """What one trace means. Times are in seconds."""

    running: float
    waiting: float
    preemptions: int
    stretch: float
    longest_wait: float
    timeslice: float | None
    sm_clock: float | None
    lower_bound: bool
    slowdown: float
    """What the tenants get when the probe is not there."""
    switching: float
    """What the switches to and from the probe cost them."""

    @property
    def preemption_rate(self) -> float:
        return self.preemptions / (self.running + self.waiting)


@dataclass(frozen=True, slots=True)
class Totals:
    """One device's counters."""

    samples: int = 0
    running: float = 0.0
    waiting: float = 0.0
    charged: float = 0.0
    preemptions: int = 0
    waited_samples: int = 0
    slowdown_sum: float = 0.0
    lower_bounds: int = 0
    duration_sum: float = 0.0
    duration_buckets: tuple[int, ...] = (0,) * len(DURATION_BUCKETS)
    """Cumulative, as Prometheus has them."""
    failures: int = 0


@dataclass(frozen=True, slots=True)
class ProbeRecord:
    state: State
    totals: Totals = Totals()
    latest: Estimate | None = None
    """Absent unless it is recent and can be trusted."""
    has_context: bool = False

"""What the probe's traces mean."""

from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean, median

from gpuslice.analysis.probe.switches import COSTLIEST_SWITCH, slowdown_without_probe, switching_for_probe
from gpuslice.model.probe import BUDGET, DURATION_BUCKETS, Estimate, Limits, Totals, Trace

_NS = 1e-9

_SHORTEST_CYCLES_NS = 250_000
"""Two stray pauses close together are not a cycle of the scheduler."""

_STRAY_SHARE = 0.2
"""A gap that is shorter than this share of the longest is a pause within the probe's slice, and does not end it."""

_LAUNCH_NS = 50_000
"""A launch may use up this much of its first slice before the kernel looks at the clock."""

_CHEAPEST_TURN_SECONDS = 200e-6
"""A turn also costs the tenants their warm caches, which no trace shows."""

_UNSEEN_TURN_SECONDS = 2 * 450e-6
"""With no wait to measure, the switches to the probe and back are charged at the highest published cost."""

BUSY = 0.9
_RECENT_SAMPLES = 4


@dataclass(frozen=True, slots=True)
class _Cycles:
    """The scheduler's round, as one trace shows it."""

    slice_ns: float
    waits: tuple[float, ...]
    """In slices."""
    stretch: float
    whole: bool
    """The slice was seen from its start to its end."""


def estimate(trace: Trace) -> Estimate | None:
    """None if the GPU's timer stood still, or is so coarse that its every tick looks like a wait."""
    waits = [end - start for start, end in trace.gaps]
    running = trace.elapsed_ns - sum(waits)
    if running <= 0 or trace.stop == "clock_stuck":
        return None
    stretch, slowdown, turn_cost, timeslice = 1.0, 1.0, _UNSEEN_TURN_SECONDS, None
    if waits:
        cycles = _find_cycles(trace, stray_ns=_STRAY_SHARE * max(waits))
        stretch = cycles.stretch
        slowdown = fmean(map(slowdown_without_probe, cycles.waits))
        turn_cost = max(_CHEAPEST_TURN_SECONDS, fmean(map(switching_for_probe, cycles.waits)) * cycles.slice_ns * _NS)
        timeslice = cycles.slice_ns * _NS if cycles.whole else None
    return Estimate(
        running=running * _NS,
        waiting=sum(waits) * _NS,
        preemptions=len(waits),
        stretch=stretch,
        longest_wait=max(waits, default=0) * _NS,
        timeslice=timeslice,
        sm_clock=trace.sm_cycles / (running * _NS) if trace.sm_cycles else None,
        lower_bound=trace.stop == "time_cap",
        slowdown=slowdown,
        switching=(len(waits) + 1) * turn_cost,
    )


def _find_cycles(trace: Trace, stray_ns: float) -> _Cycles:
    gaps = [(start, end) for start, end in trace.gaps if end - start >= stray_ns]
    waits = [end - start for start, end in gaps]
    runs = [start - end for (_, end), (start, _) in pairwise(gaps)]
    if sum(runs) >= _SHORTEST_CYCLES_NS and (slice_ns := median(runs)) > 0:
        stretch = 1 + sum(waits[1:]) / sum(runs)
        return _Cycles(slice_ns, tuple(wait / slice_ns for wait in waits[1:]), stretch, whole=True)
    # With long slices or many tenants only one wait fits. The longest run is then the best measure of a slice.
    slice_ns = max(gaps[0][0], trace.elapsed_ns - gaps[-1][1], sum(runs)) + _LAUNCH_NS
    wait = sum(waits) / slice_ns
    return _Cycles(slice_ns, (wait,), 1 + wait, whole=False)


def charge(sample: Estimate | None) -> float:
    """The device time that a launch took from the tenants. One that failed is charged the most it could have run."""
    if sample is None:
        return Limits().max_running_ns * _NS * (1 + 2 * COSTLIEST_SWITCH)
    return sample.running + sample.switching


def rest_after(sample: Estimate | None) -> float:
    """How long no launch may follow this one, for the probe to stay within its budget."""
    return charge(sample) / BUDGET


def add_sample(totals: Totals, sample: Estimate, host_seconds: float) -> Totals:
    waited = sample.preemptions > 0
    buckets = zip(totals.duration_buckets, DURATION_BUCKETS, strict=True)
    return replace(
        totals,
        samples=totals.samples + 1,
        running=totals.running + sample.running,
        waiting=totals.waiting + sample.waiting,
        charged=totals.charged + charge(sample),
        preemptions=totals.preemptions + sample.preemptions,
        waited_samples=totals.waited_samples + waited,
        slowdown_sum=totals.slowdown_sum + (sample.slowdown if waited else 0),
        lower_bounds=totals.lower_bounds + sample.lower_bound,
        duration_sum=totals.duration_sum + host_seconds,
        duration_buckets=tuple(count + (host_seconds <= bound) for count, bound in buckets),
    )


def mean_slowdown(totals: Totals) -> float:
    """Over the samples that waited: idle ones would hide bursty tenants."""
    return totals.slowdown_sum / totals.waited_samples if totals.waited_samples else 1.0


@dataclass(frozen=True, slots=True)
class Evidence:
    """Tells an idle card from one whose slices are too long for the probe to be preempted."""

    busy_throughout: bool | None = None
    """Of every reading since the last sample."""
    samples_since_wait: int = _RECENT_SAMPLES
    inconclusive: bool = False

    def after_reading(self, utilization: float | None) -> "Evidence":
        busy = utilization is not None and utilization >= BUSY
        return replace(self, busy_throughout=busy and self.busy_throughout is not False)

    def after_sample(self, sample: Estimate) -> "Evidence":
        since = 0 if sample.preemptions else self.samples_since_wait + 1
        return Evidence(None, since, inconclusive=bool(self.busy_throughout) and since >= _RECENT_SAMPLES)

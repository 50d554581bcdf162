"""What the probe's traces mean."""

from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from gpuslice.model.probe import BUDGET, DURATION_BUCKETS, Estimate, Limits, Totals, Trace

_NS = 1e-9

_SHORTEST_CYCLES_NS = 250_000
"""Two stray pauses close together are not a cycle of the scheduler."""

_LAUNCH_NS = 50_000
"""A launch may use up this much of its first slice before the kernel looks at the clock."""

_SWITCH_SECONDS = 200e-6
"""Charged for each turn that the probe takes: the switch to its context, and away again."""

BUSY = 0.9
_RECENT_SAMPLES = 4


def estimate(trace: Trace) -> Estimate | None:
    """None if the GPU's timer stood still, or is so coarse that its every tick looks like a wait."""
    waits = [end - start for start, end in trace.gaps]
    running = trace.elapsed_ns - sum(waits)
    if running <= 0 or trace.stop == "clock_stuck":
        return None
    whole_runs = [start - end for (_, end), (start, _) in pairwise(trace.gaps)]
    timeslice = None
    if sum(whole_runs) >= _SHORTEST_CYCLES_NS:
        stretch = 1 + sum(waits[1:]) / sum(whole_runs)
        timeslice = median(whole_runs) * _NS
    elif waits:
        # With long slices or many tenants only one wait fits. The longest run is then the best measure of a slice.
        longest_run = max(trace.gaps[0][0], trace.elapsed_ns - trace.gaps[-1][1], sum(whole_runs))
        stretch = 1 + sum(waits) / (longest_run + _LAUNCH_NS)
    else:
        stretch = 1.0
    return Estimate(
        running=running * _NS,
        waiting=sum(waits) * _NS,
        preemptions=len(waits),
        stretch=stretch,
        longest_wait=max(waits, default=0) * _NS,
        timeslice=timeslice,
        sm_clock=trace.sm_cycles / (running * _NS) if trace.sm_cycles else None,
        lower_bound=trace.stop == "time_cap",
    )


def charge(sample: Estimate | None) -> float:
    """The device time that a launch took from the tenants. One that failed is charged the most it could have run."""
    if sample is None:
        return Limits().max_running_ns * _NS + _SWITCH_SECONDS
    return sample.running + (sample.preemptions + 1) * _SWITCH_SECONDS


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

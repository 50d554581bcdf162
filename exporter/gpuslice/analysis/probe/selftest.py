"""The self-test's verdict: what the probe predicted, against what known loads suffered."""

from dataclasses import dataclass
from statistics import fmean, median

from gpuslice.analysis.probe.estimate import add_sample, charge, estimate, mean_slowdown
from gpuslice.model.probe import Totals
from gpuslice.model.selftest import Phase, Recording

TOLERANCE = 0.15


@dataclass(frozen=True, slots=True)
class Outcome:
    copies: int
    samples: int
    stretch: float | None
    predicted: float | None
    """None if the probe could tell nothing."""
    suffered: float
    timeslice: float | None
    cost: float | None
    """Device seconds charged for one sample."""

    @property
    def error(self) -> float | None:
        return None if self.predicted is None else self.predicted / self.suffered - 1

    @property
    def passed(self) -> bool:
        return self.error is not None and abs(self.error) <= TOLERANCE


def judge_recording(recording: Recording) -> list[Outcome]:
    return [_judge_phase(phase, fmean(recording.alone)) for phase in recording.phases]


def _judge_phase(phase: Phase, alone: float) -> Outcome:
    samples = [sample for trace in phase.traces if (sample := estimate(trace))]
    totals = Totals()
    for sample in samples:
        totals = add_sample(totals, sample, 0)
    slices = [sample.timeslice for sample in samples if sample.timeslice]
    # A probe that never waits beside a load is blind, even though 1.0 happens to be right for one copy.
    blind = not samples or (phase.copies > 0 and not totals.waited_samples)
    return Outcome(
        phase.copies,
        len(samples),
        stretch=median(sample.stretch for sample in samples) if samples else None,
        predicted=None if blind else mean_slowdown(totals),
        suffered=fmean(phase.rounds) / alone if phase.copies else 1.0,
        timeslice=median(slices) if slices else None,
        cost=fmean(map(charge, samples)) if samples else None,
    )

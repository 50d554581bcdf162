"""Steps 2 and 4: the probe alone, beside steady loads, and beside short kernels."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median

from gpuslice.analysis.probe.selftest import TOLERANCE, Outcome, judge_recording
from gpuslice.hardware.commands import run_command
from gpuslice.hardware.run import Check, Run
from gpuslice.model.probe import Limits, Trace
from gpuslice.present.wording import counted
from gpuslice.sources.cuda.selftest import record
from gpuslice.sources.cuda.workers import START_TIMEOUT, probe_worker
from gpuslice.sources.recordings import as_document, load_recording

_IDLE_LAUNCHES = 100
_MOST_LAUNCHES_WITH_GAPS = 10
_COARSEST_STEP = 0.2
"""As a share of the shortest step that counts as a wait."""

_SHORT_KERNEL_SECONDS = 300e-6
_SHORT_PHASE_SECONDS = 3.0


def selftest(run: Run) -> Iterator[Check]:
    uuid = run.idle_device().device.uuid
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "selftest.json"
        run_command("selftest", "--device", uuid, "--save", str(saved))
        recording = load_recording(saved)
        run.keep("selftest.json", as_document(recording))
    for outcome in judge_recording(recording):
        yield Check.that(f"beside {counted(outcome.copies, 'steady load')}", outcome.passed, _in_words(outcome))


def beside_short_kernels(run: Run) -> Iterator[Check]:
    """Such tenants give their turns up early, so the probe may read low. It must notice them, and never read high."""
    chosen = run.idle_device()
    recording = record(chosen, run.procfs, _SHORT_PHASE_SECONDS, lambda _: None, _SHORT_KERNEL_SECONDS)
    run.keep("short-kernels.json", as_document(recording))
    for outcome in judge_recording(recording):
        if outcome.copies:
            holds = outcome.error is not None and outcome.error <= TOLERANCE
            words = _in_words(outcome)
            if holds and not outcome.passed:
                words += ", so it is only a lower bound here"
            yield Check.that(f"beside {counted(outcome.copies, 'tenant')} with short kernels", holds, words)


def _in_words(outcome: Outcome) -> str:
    if outcome.predicted is None:
        return f"the probe never waited, and the tenants suffered {outcome.suffered:.2f}"
    return f"the probe reads {outcome.predicted:.2f}, and the tenants suffered {outcome.suffered:.2f}"


def idle_timer(run: Run) -> Iterator[Check]:
    limits = Limits()
    with closing(probe_worker(run.idle_device().device)) as probe:
        # With no threshold, the kernel writes down every step of the timer.
        ticking: Trace = probe.call("spin", replace(limits, gap_ns=0), timeout=START_TIMEOUT)
        idle: list[Trace] = [probe.call("spin", limits, timeout=START_TIMEOUT) for _ in range(_IDLE_LAUNCHES)]
        run.note_peak("probe", probe.pid)
    steps = [end - start for start, end in ticking.gaps]
    run.keep("timer.json", {"steps_ns": steps, "idle_traces": [asdict(trace) for trace in idle]})
    if steps:
        yield Check.that(
            "tick",
            median(steps) <= _COARSEST_STEP * limits.gap_ns,
            f"the timer moves in multiples of {math.gcd(*steps)} ns, and by {median(steps):g} ns between two looks; "
            f"over {limits.gap_ns} ns counts as a wait",
        )
    else:
        yield Check.that("tick", False, "the timer stood still")
    with_gaps = sum(bool(trace.gaps) for trace in idle)
    longest = max((end - start for trace in idle for start, end in trace.gaps), default=0)
    yield Check.that(
        "stray gaps",
        with_gaps <= _MOST_LAUNCHES_WITH_GAPS,
        f"{with_gaps} of {len(idle)} launches saw one"
        + (f"; the longest was {longest / 1000:g} µs" if longest else ""),
    )

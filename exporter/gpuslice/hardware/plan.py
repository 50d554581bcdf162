"""The steps, and running each within its time whatever became of the last."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from gpuslice.cli.output import say
from gpuslice.hardware import costs, exporter, info, probe
from gpuslice.hardware.run import Check, Result, Run, Status
from gpuslice.model.errors import GpusliceError
from gpuslice.sources.child import close_children


@dataclass(frozen=True, slots=True)
class Part:
    step: int
    title: str
    seconds: float
    """What it may take, besides the time that earlier parts left over."""
    checks: Callable[[Run], Iterator[Check]]


PLAN = (
    Part(1, "info against nvidia-smi", 50, info.against_nvidia_smi),
    Part(2, "selftest", 120, probe.selftest),
    Part(2, "the timer on an idle card", 30, probe.idle_timer),
    Part(3, "node beside two loads", 110, exporter.beside_two_loads),
    Part(4, "the probe beside short kernels", 70, probe.beside_short_kernels),
    Part(5, "raw process and GPM samples", 30, costs.raw_samples),
    Part(5, "the cost of reading NVML", 30, costs.nvml_reads),
    Part(5, "peak memory", 10, costs.peak_memory),
)


def _out_of_time(*_: object) -> NoReturn:
    raise GpusliceError("it ran out of time; run it alone with --step, and see dmesg for driver errors")


def carry_out(parts: Sequence[Part], run: Run) -> list[Result]:
    signal.signal(signal.SIGALRM, _out_of_time)
    # The parts that are left out give their time to the others.
    run.deadline = time.monotonic() + sum(part.seconds for part in PLAN if part not in parts)
    results, seconds = [], {}
    for part in parts:
        say(f"{part.step}. {part.title}")
        began = time.monotonic()
        run.deadline += part.seconds
        for check in _checks_in_time(part, run):
            say(f"   {check.status:<8}{check.name}: {check.detail}")
            results.append(Result(part.step, check.name, check.status, check.detail))
        seconds[part.title] = round(time.monotonic() - began, 1)
    run.keep("seconds.json", seconds)
    return results


def _checks_in_time(part: Part, run: Run) -> list[Check]:
    checks = []
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, max(0.1, run.deadline - time.monotonic()))
            for check in part.checks(run):
                checks.append(check)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            close_children()
    except Exception as error:
        checks.append(Check(part.title, Status.FAILED, str(error) if isinstance(error, GpusliceError) else repr(error)))
    return checks

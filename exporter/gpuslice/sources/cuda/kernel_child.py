"""The child that has a CUDA context. It sleeps on its socket between calls."""

import time
from dataclasses import astuple
from functools import cache
from typing import TYPE_CHECKING

from gpuslice.model.devices import PROBE_COMMAND
from gpuslice.model.errors import Reason, SourceError
from gpuslice.model.probe import Limits, Trace
from gpuslice.sources.child import serve

if TYPE_CHECKING:
    from gpuslice.sources.cuda.gpu import Kernel

LOAD_BLOCKS = 1024
LOAD_THREADS = 256
LOAD_STEPS = 200_000
LOAD_LAUNCHES = 10
SHORT_KERNELS = 100


def _kernel_class() -> "type[Kernel]":
    try:
        from gpuslice.sources.cuda.gpu import Kernel
    except ImportError as error:
        raise SourceError(
            f"CuPy cannot be imported ({' '.join(str(error).split())[:200]}); install gpuslice with its cuda12 extra, "
            "or cuda13 for Thor",
            Reason.MISSING,
        ) from None
    return Kernel


@cache
def _kernel(name: str, size: int, dtype: str) -> "Kernel":
    return _kernel_class()(name, size, dtype)


def prepare() -> None:
    """The slow part of starting, kept apart so that the guards can be checked after it and before the context."""
    _kernel_class()


def open_context(limits: Limits) -> None:
    _kernel("spin", limits.words, "uint64")


def spin(limits: Limits) -> Trace:
    kernel = _kernel("spin", limits.words, "uint64")
    seconds = kernel.run(1, 1, astuple(limits))
    return Trace.from_words(kernel.output(), seconds)


def load(launches: int = LOAD_LAUNCHES) -> float:
    return _run_load(LOAD_STEPS, launches)


def _run_load(steps: int, launches: int) -> float:
    kernel = _kernel("load", LOAD_BLOCKS * LOAD_THREADS, "float32")
    return kernel.run(LOAD_BLOCKS, LOAD_THREADS, (steps,), launches)


def steps_for(seconds: float) -> int:
    """How many steps make one kernel of the load last this long, on a GPU that it has to itself."""
    return max(1, round(LOAD_STEPS * LOAD_LAUNCHES * seconds / load()))


def short_kernels(steps: int) -> float:
    """One round in which the host waits for each kernel before it launches the next."""
    return sum(_run_load(steps, 1) for _ in range(SHORT_KERNELS))


def load_between(start: float, end: float, short_steps: int | None = None) -> list[float]:
    """The seconds of each round that lay wholly within these monotonic times, which all processes share."""
    time.sleep(max(0, start - time.monotonic()))
    rounds = []
    while time.monotonic() < end:
        rounds.append(short_kernels(short_steps) if short_steps else load())
    return rounds[:-1]


def main(name: str) -> None:
    calls = prepare, open_context, spin, load, steps_for, short_kernels, load_between
    serve(name, {call.__name__: call for call in calls})


if __name__ == "__main__":
    main(PROBE_COMMAND)

"""Runs the probe beside copies of the load, and records what each saw."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

from gpuslice.model.errors import GpusliceError
from gpuslice.model.probe import Limits
from gpuslice.model.selftest import Phase, Recording
from gpuslice.sources.child import Child
from gpuslice.sources.cuda.candidates import Candidate, free_memory
from gpuslice.sources.cuda.workers import START_TIMEOUT, load_worker, probe_worker
from gpuslice.sources.procfs import Procfs

COPIES = 3
_RELEASE_DELAY = 0.2
_SAMPLE_EVERY = 0.4  # The probe then takes 2% of the device, which is too little to spoil the comparison.


def record(
    chosen: Candidate, procfs: Procfs, seconds: float, say: Callable[[str], None], kernel_seconds: float | None = None
) -> Recording:
    """With `kernel_seconds`, the copies run kernels that short and wait for each, as inference does."""
    device, driver = chosen.device, chosen.driver_version
    limits, probe = Limits(), probe_worker(device)
    loads = [load_worker(device) for _ in range(COPIES)]
    try:
        say("Starting the probe")
        probe.call("prepare", timeout=START_TIMEOUT)
        before, started = free_memory(procfs, device), time.monotonic()
        probe.call("open_context", limits, timeout=START_TIMEOUT)
        context_seconds = time.monotonic() - started
        probe.call("spin", limits, timeout=START_TIMEOUT)
        after = free_memory(procfs, device)

        say(f"Warming up {COPIES} copies of the load")
        slowest = 0.0
        for load in loads:
            load.call("load", 1, timeout=START_TIMEOUT)
            slowest = max(slowest, load.call("load", timeout=START_TIMEOUT))
        steps = None
        if kernel_seconds:
            steps = loads[0].call("steps_for", kernel_seconds, timeout=START_TIMEOUT)
            slowest = loads[0].call("short_kernels", steps, timeout=START_TIMEOUT)
        say("Timing one copy alone")
        alone = _phase(loads[:1], None, limits, max(seconds, 4 * slowest), steps).rounds
        phases = []
        for copies in range(COPIES + 1):
            say(f"Probing beside {copies} of them")
            phases.append(_phase(loads[:copies], probe, limits, max(seconds, 4 * copies * fmean(alone)), steps))
        context_bytes = None if before is None or after is None else max(0, before - after)
        worker_bytes = Procfs().resident_bytes(probe.pid or 0)
        return Recording(
            device.product, driver, limits, alone, tuple(phases), context_seconds, context_bytes, worker_bytes
        )
    finally:
        for child in (probe, *loads):
            child.close()


def _phase(loads: Sequence[Child], probe: Child | None, limits: Limits, seconds: float, steps: int | None) -> Phase:
    start = time.monotonic() + _RELEASE_DELAY
    end = start + seconds
    traces = []
    pool = ThreadPoolExecutor(COPIES)
    try:
        running = [
            pool.submit(load.call, "load_between", start, end, steps, timeout=seconds + START_TIMEOUT) for load in loads
        ]
        time.sleep(_RELEASE_DELAY + _SAMPLE_EVERY)
        while probe and time.monotonic() < end - _SAMPLE_EVERY:
            traces.append(probe.call("spin", limits, timeout=START_TIMEOUT))
            time.sleep(_SAMPLE_EVERY)
        rounds = [copy.result() for copy in running]
    finally:
        pool.shutdown(wait=False)
    if not all(rounds):
        raise GpusliceError("a copy of the load finished no round in time; raise --duration")
    return Phase(len(loads), tuple(each for copy in rounds for each in copy), tuple(traces))

"""A device's memory, changing readings and processes."""

import time
from collections import defaultdict
from statistics import fmean
from typing import Any

import pynvml as nvml

from gpuslice.model.devices import Memory, Process, Readings
from gpuslice.sources.nvml.calls import Calls, scaled

_THROTTLE_REASONS = {
    "idle": nvml.nvmlClocksEventReasonGpuIdle,
    "application_clocks": nvml.nvmlClocksEventReasonApplicationsClocksSetting,
    "power_cap": nvml.nvmlClocksEventReasonSwPowerCap,
    "hardware_slowdown": nvml.nvmlClocksEventReasonHwSlowdown,
    "sync_boost": nvml.nvmlClocksEventReasonSyncBoost,
    "software_thermal": nvml.nvmlClocksEventReasonSwThermalSlowdown,
    "hardware_thermal": nvml.nvmlClocksEventReasonHwThermalSlowdown,
    "power_brake": nvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
    "display_clock": nvml.nvmlClocksEventReasonDisplayClockSetting,
}
_UTILIZATION_WINDOW = 5.0


def read_memory(calls: Calls, handle: Any) -> Memory | None:
    # Version 1 counts the driver's own reserve as used.
    memory = calls.ask(nvml.nvmlDeviceGetMemoryInfo, handle, nvml.nvmlMemory_v2)
    memory = memory or calls.ask(nvml.nvmlDeviceGetMemoryInfo, handle)
    sane = memory and memory.total > 0 and max(memory.used, memory.free) <= memory.total
    return Memory(memory.total, memory.used, memory.free) if sane else None


def read_readings(calls: Calls, handle: Any) -> Readings:
    rates = calls.ask(nvml.nvmlDeviceGetUtilizationRates, handle)
    if rates and max(rates.gpu, rates.memory) > 100:
        rates = None
    reasons = calls.first(
        nvml.nvmlDeviceGetCurrentClocksEventReasons, nvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle=handle
    )
    return Readings(
        utilization=rates.gpu / 100 if rates else None,
        memory_utilization=rates.memory / 100 if rates else None,
        sm_clock=scaled(calls.ask(nvml.nvmlDeviceGetClockInfo, handle, nvml.NVML_CLOCK_SM), times=1e6),
        max_sm_clock=scaled(calls.ask(nvml.nvmlDeviceGetMaxClockInfo, handle, nvml.NVML_CLOCK_SM), times=1e6),
        memory_clock=scaled(calls.ask(nvml.nvmlDeviceGetClockInfo, handle, nvml.NVML_CLOCK_MEM), times=1e6),
        throttled=None if reasons is None else {name: bool(reasons & bit) for name, bit in _THROTTLE_REASONS.items()},
        power=scaled(calls.ask(nvml.nvmlDeviceGetPowerUsage, handle), over=1000),
        power_limit=scaled(calls.ask(nvml.nvmlDeviceGetEnforcedPowerLimit, handle), over=1000),
        temperature=calls.ask(nvml.nvmlDeviceGetTemperature, handle, nvml.NVML_TEMPERATURE_GPU),
    )


def read_processes(calls: Calls, handle: Any, *, utilization: bool) -> tuple[Process, ...] | None:
    def listed(kind: str) -> Any:
        versions = (getattr(nvml, f"nvmlDeviceGet{kind}RunningProcesses_v{version}") for version in (3, 2))
        return calls.first(*versions, handle=handle)

    compute = listed("Compute")
    if compute is None:
        return None
    clients = listed("MPSCompute") or []
    # A process can be in several lists, each time with all of its memory.
    memory = {process.pid: process.usedGpuMemory for process in (*(listed("Graphics") or ()), *compute, *clients)}
    busy = _utilization(calls, handle) if utilization and memory else None
    client_pids = {process.pid for process in clients}
    return tuple(
        Process(pid, memory[pid], None if busy is None else busy.get(pid, 0.0), mps_client=pid in client_pids)
        for pid in sorted(memory)
    )


def _utilization(calls: Calls, handle: Any) -> dict[int, float] | None:
    since = int((time.time() - _UTILIZATION_WINDOW) * 1e6)
    # With nothing active the driver says NOT_FOUND, or succeeds at the sizing call, which pynvml raises as error 0.
    idle: dict[int, Any] = {nvml.NVML_ERROR_NOT_FOUND: [], nvml.NVML_SUCCESS: []}
    samples = calls.ask(nvml.nvmlDeviceGetProcessUtilization, handle, since, when=idle)
    if samples is None:
        return None
    by_pid = defaultdict(list)
    for sample in samples:
        if sample.smUtil <= 100:
            by_pid[sample.pid].append(sample.smUtil / 100)
    return {pid: fmean(ratios) for pid, ratios in by_pid.items()}

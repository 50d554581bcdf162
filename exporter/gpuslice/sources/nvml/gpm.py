"""GPU Performance Monitoring, from Hopper on: utilisation of MIG instances, and context switches."""

import math
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import pynvml as nvml

from gpuslice.model.devices import Device
from gpuslice.sources.nvml.calls import Calls, CardLostError, scaled

_SAMPLES_APART = 0.11  # The driver refreshes its counters every 100 ms.
_METRICS = (
    nvml.NVML_GPM_METRIC_GRAPHICS_UTIL,
    nvml.NVML_GPM_METRIC_GR0_CTXSW_REQUESTS,
    nvml.NVML_GPM_METRIC_GR0_CTXSW_ACTIVE_PCT,
)


def has_gpm(calls: Calls, handle: Any) -> bool:
    support = calls.ask(nvml.nvmlGpmQueryDeviceSupport, handle)
    return bool(support and support.isSupportedDevice)


def add_gpm(devices: list[Device], cards: Mapping[str, Any], failures: list[str]) -> list[Device]:
    """`cards` has the handle of each card with GPM. All devices share one pause between their two samples."""
    with ExitStack() as buffers:

        def sample(device: Device) -> tuple[Any, float] | None:
            card = cards.get(device.mig.parent_uuid if device.mig else device.uuid)
            calls = Calls(device.uuid, failures)
            if card is None or device.layout or (device.mig and device.mig.gpu_instance is None):
                return None
            with suppress(CardLostError):
                if (buffer := calls.ask(nvml.nvmlGpmSampleAlloc)) is None:
                    return None
                buffers.callback(calls.ask, nvml.nvmlGpmSampleFree, buffer)
                if device.mig:
                    taken = calls.ask(nvml.nvmlGpmMigSampleGet, card, device.mig.gpu_instance, buffer)
                else:
                    taken = calls.ask(nvml.nvmlGpmSampleGet, card, buffer)
                return None if taken is None else (buffer, time.monotonic())
            return None

        firsts = [sample(device) for device in devices]
        if any(firsts):
            time.sleep(_SAMPLES_APART)
        return [
            _with_metrics(device, first, second, failures) if first and (second := sample(device)) else device
            for device, first in zip(devices, firsts, strict=True)
        ]


def _with_metrics(device: Device, first: tuple[Any, float], second: tuple[Any, float], failures: list[str]) -> Device:
    request = nvml.c_nvmlGpmMetricsGet_t()
    request.version, request.numMetrics = nvml.NVML_GPM_METRICS_GET_VERSION, len(_METRICS)
    request.sample1, request.sample2 = first[0], second[0]
    for slot, metric in enumerate(_METRICS):
        request.metrics[slot].metricId = metric
    calls = Calls(device.uuid, failures)
    if calls.ask(nvml.nvmlGpmMetricsGet, request, when={nvml.NVML_ERROR_INVALID_ARGUMENT: None}) is None:
        request.numMetrics = 1  # An older driver refuses the whole request for one metric that it does not know.
        if calls.ask(nvml.nvmlGpmMetricsGet, request) is None:
            return device
    values = [
        metric.value if metric.nvmlReturn == nvml.NVML_SUCCESS and math.isfinite(metric.value) else None
        for metric in request.metrics[: request.numMetrics]
    ]
    busy, switches, switching = [*values, None, None][: len(_METRICS)]
    readings = replace(
        device.readings,
        utilization=scaled(busy, over=100) if device.mig else device.readings.utilization,
        context_switch_rate=scaled(switches, over=second[1] - first[1]),
        context_switch_time=scaled(switching, over=100),
    )
    return replace(device, readings=readings)

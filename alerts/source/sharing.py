from alerts.source.alert import THRESHOLD, Alert, recent
from alerts.source.promql import POD, pod_utilization, selector, slowdown, unique

_POD = "{{ $labels.namespace }}/{{ $labels.pod }}"
_DEVICE = "{{ $labels.uuid }} on {{ $labels.node }}"
_ON_DEVICE = "on (cluster, node, uuid)"


def _samples(metric: str) -> str:
    return f"sum by (cluster, node, uuid) (rate(gpuslice_probe_{metric}_count[10m]))"


def _utilization(function: str) -> str:
    return pod_utilization(lambda metric, by: unique(f"{function}_over_time({selector(metric)}[10m])", by))


RECORDS = {
    "uuid:gpuslice_probe_slowdown:mean10m": slowdown("10m"),
    "uuid:gpuslice_probe_waited:ratio10m": f"{_samples('waited_slowdown')} / ({_samples('duration_seconds')} > 0)",
    "pod_uuid:gpuslice_utilization:max10m": _utilization("max"),
    "pod_uuid:gpuslice_utilization:mean10m": _utilization("avg"),
    "pod_uuid:gpuslice_utilization:min10m": _utilization("min"),
}

_ON_POD = f"on (cluster, {POD})"
_PEAK_USE, _LEAST_USE = (
    f"max by (cluster, {POD}) (pod_uuid:gpuslice_utilization:{kind}10m)" for kind in ("max", "min")
)
# Dividing by all 24 steps keeps one sample from weighing more while a pod is young.
_LONG_MEAN_USE = f"max by (cluster, {POD}) (sum_over_time(pod_uuid:gpuslice_utilization:mean10m[2h:5m])) / 24"
# The long mean forgives stray samples. The peak starts the clock, and the least stops it, without waiting for that mean.
_IDLE = f"({_PEAK_USE} < {THRESHOLD} or {_LONG_MEAN_USE} < {THRESHOLD} and {_LEAST_USE} < {THRESHOLD})"

_UNBACKED = f"({recent('device_unbacked_units', 'node, uuid')} > {THRESHOLD})"
_LARGEST = f"topk by (cluster, node, uuid) (1, {recent('pod_device_memory_used_bytes', f'{POD}, uuid')})"

ALERTS = [
    Alert(
        "GpuTimeSlicingContention",
        "warning",
        f"uuid:gpuslice_probe_slowdown:mean10m > {THRESHOLD}\nand uuid:gpuslice_probe_waited:ratio10m > 0.5",
        "15m",
        "Tenants of " + _DEVICE + ' run {{ $value | printf "%.1f" }}× slower than they would alone',
        "The device is busy most of the time, and its tenants wait for each other.",
        "the slowdown over 10 minutes",
        threshold=1.8,
    ),
    Alert(
        "GpuReplicasWithoutMemory",
        "warning",
        f"{_UNBACKED} + {_ON_DEVICE} group_left (namespace, pod) 0 * {_LARGEST}\nor {_ON_DEVICE} {_UNBACKED}",
        "15m",
        "{{ $value }} free replicas of " + _DEVICE + " have too little memory left"
        "{{ if $labels.pod }}; " + _POD + " uses the most{{ end }}",
        "The next pod that gets one of them will probably run out of memory.",
        "free replicas short of memory",
    ),
    Alert(
        "GpuPodUnitsOnOneCard",
        "warning",
        f"{recent('pod_device_stacked_units', f'{POD}, uuid')} > {THRESHOLD}",
        "15m",
        _POD + " holds {{ $value }} units that are all " + _DEVICE,
        "More replicas of one device give a pod no more compute or memory.",
        "units on one device",
        threshold=1,
    ),
    Alert(
        "GpuHeldButIdle",
        "info",
        f"{recent('pod_held_units', f'{POD}, resource')}\nand {_ON_POD} {_IDLE}",
        "4h",
        _POD + " holds {{ $value }} × {{ $labels.resource }} on {{ $labels.node }} and has left it idle for hours",
        "Nobody else can have these units meanwhile.",
        "mean utilisation; it fires below",
        threshold=0.01,
    ),
    Alert(
        "GpuUsedWithoutHolding",
        "warning",
        f"({recent('pod_device_memory_used_bytes', f'{POD}, uuid')} or 0 * {recent('pod_device_unheld_use', f'{POD}, uuid')}) >= {THRESHOLD}\n"
        f"and {recent('pod_device_unheld_use', f'{POD}, uuid')}",
        "10m",
        _POD
        + " uses {{ if gt $value 0.0 }}{{ $value | humanize1024 }}B of {{ end }}"
        + _DEVICE
        + " without holding it",
        "The scheduler does not know of this use, and may give the device to another pod.",
        "bytes of device memory",
    ),
]

from alerts.source.alert import THRESHOLD, Alert, recent

_POD = "{{ $labels.namespace }}/{{ $labels.pod }}"
_WAITS = _POD + " has waited {{ $value | humanizeDuration }} for {{ $labels.units }} × {{ $labels.resource }}"


def _waiting(name: str, severity: str, causes: str, because: str, command: str) -> Alert:
    """The pod must have had such a cause for the whole duration, so a queue that keeps moving raises nothing."""
    by = "namespace, pod, resource, units, cause"
    waits = recent("pending_pod_wait_seconds", by, f'cause=~"{causes}"', 'excuse=""')
    return Alert(
        name,
        severity,
        f"{waits} > {THRESHOLD}",
        "15m",
        f"{_WAITS}{because}",
        f"Run `gpuslice {command} {_POD}`.",
        "the pod's age in seconds",
    )


ALERTS = [
    _waiting(
        "GpuFragmentationBlockingPods", "critical", "fragmentation", ": enough are free, but not on one node", "defrag"
    ),
    _waiting(
        "GpuMigLayoutBlockingPods", "warning", "mig_layout", ": the free MIG devices have other profiles", "defrag"
    ),
    _waiting(
        "GpuCpuMemoryBlockingPods", "warning", "cpu_memory", ": nodes with free GPUs lack CPU or memory", "defrag"
    ),
    _waiting(
        "GpuPodPending",
        "warning",
        "no_such_resource|selector|taint|too_large|unavailable|shortage",
        " ({{ $labels.cause }})",
        "why",
    ),
    Alert(
        "GpuUnitsStranded",
        "info",
        f"{recent('pool_fragmentation_ratio', 'pool, resource')} > {THRESHOLD}\n"
        f"and {recent('pool_free_units', 'pool, resource')} >= 2",
        "6h",
        "{{ $value | humanizePercentage }} of the free {{ $labels.resource }} in pool {{ $labels.pool }} is of no use to its pods",
        "The free units are scattered, or lack CPU or memory beside them.",
        "the fragmentation ratio",
        threshold=0.5,
    ),
]

from alerts.source.alert import THRESHOLD, Alert, recent

_POD = "{{ $labels.namespace }}/{{ $labels.pod }}"
_OTHER_CAUSES = "pod_affinity|spread|volume|host_port|no_such_resource|selector|taint|too_large|unavailable|shortage"
_WAITS = _POD + " has waited {{ $value | humanizeDuration }} for {{ $labels.units }} × {{ $labels.resource }}"


def _with_cause(causes: str, *matchers: str) -> str:
    by = "namespace, pod, resource, units, cause"
    return recent("pending_pod_wait_seconds", by, f'cause=~"{causes}"', 'excuse=""', *matchers)


def _waiting(name: str, severity: str, waits: str, because: str, command: str) -> Alert:
    """The pod must have had such a cause for the whole duration, so a queue that keeps moving raises nothing."""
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
        "GpuFragmentationBlockingPods",
        "critical",
        _with_cause("fragmentation", 'unsure=""'),
        ": enough are free, but not on one node",
        "defrag",
    ),
    _waiting(
        "GpuMigLayoutBlockingPods",
        "warning",
        _with_cause("mig_layout"),
        ": the free MIG devices have other profiles",
        "defrag",
    ),
    _waiting(
        "GpuCpuMemoryBlockingPods",
        "warning",
        _with_cause("cpu_memory"),
        ": nodes with free GPUs lack CPU or memory",
        "defrag",
    ),
    _waiting(
        "GpuPodPending",
        "warning",
        # Fragmentation that gpuslice is unsure of must not page, nor pass in silence.
        f"""({_with_cause(_OTHER_CAUSES)}\nor {_with_cause("fragmentation", 'unsure!=""')})""",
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

from alerts.source.alert import THRESHOLD, Alert, recent
from alerts.source.promql import POD

_NODE = {"contested": ("node",)}  # For DRA these series come from the cluster exporter, whose target may have a node.

ALERTS = [
    Alert(
        "GpuUnitsNotAllocatable",
        "warning",
        f"{recent('node_advertised_units', 'node, resource', **_NODE)}\n"
        f"- {recent('node_allocatable_units', 'node, resource', **_NODE)} > {THRESHOLD}",
        "15m",
        "{{ $labels.node }} advertises {{ $value }} × {{ $labels.resource }} that cannot be allocated",
        "The device plugin has marked them unhealthy, or has stopped.",
        "unhealthy units",
    ),
    Alert(
        "GpuCardLost",
        "warning",
        f"{recent('device_lost', 'node, uuid')} > {THRESHOLD}",
        "5m",
        "The driver has lost {{ $labels.uuid }} on {{ $labels.node }}",
        "The card needs a reset or a reboot.",
    ),
    Alert(
        "GpuCardLostUnderPod",
        "critical",
        f"{recent('pod_device_lost', f'{POD}, uuid')} > {THRESHOLD}",
        "3m",
        "{{ $labels.namespace }}/{{ $labels.pod }} holds {{ $labels.uuid }} on {{ $labels.node }}, which the driver has lost",
        "The pod can do no GPU work, and Kubernetes will not move it.",
    ),
    Alert(
        "GpuNodeRejectingPods",
        "critical",
        f"{recent('node_admission_rejections', 'node')} > {THRESHOLD}",
        "5m",
        "{{ $labels.node }} refused {{ $value }} GPU pods in 15 minutes",
        "The scheduler sees free units that the kubelet cannot give, so it will keep sending pods there.",
        "refusals in 15 minutes",
        threshold=2,
    ),
    Alert(
        "GpuVgpuUnlicensed",
        "warning",
        f"1 - {recent('device_vgpu_licensed', 'node, uuid')} > {THRESHOLD}",
        "15m",
        "The vGPU {{ $labels.uuid }} on {{ $labels.node }} has no licence",
        "The driver slows an unlicensed guest down.",
    ),
]

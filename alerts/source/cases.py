"""For each alert: series on which it fires, near misses on which it does not, and what resolves it.

A value is a number, None for no series, or "+N" for a counter that grows by N a minute.
"""

from collections.abc import Mapping
from dataclasses import dataclass

Series = tuple[str, tuple[tuple[str, str], ...]]
Value = float | str | None
State = Mapping[Series, Value]


@dataclass(frozen=True)
class Case:
    alert: str
    firing: State
    labels: dict[str, str]
    summary: str
    near_misses: list[State]
    """Each changes some of the firing series. The first also serves as the mend."""


NODE = {"node": "n"}
DEVICE = {**NODE, "uuid": "GPU-0"}
POD = {**NODE, "namespace": "ml", "pod": "p"}
POD_DEVICE = {**POD, **DEVICE}
GPU = {"resource": "nvidia.com/gpu"}
POOL = {"pool": "a100", **GPU}


def series(metric: str, *label_sets: dict[str, str], **labels: str) -> Series:
    merged = {key: value for label_set in (*label_sets, labels) for key, value in label_set.items()}
    return metric, tuple((key, value) for key, value in merged.items() if value)


def _waiting(alert: str, cause: str, ending: str, unsure: str = "") -> Case:
    labels = {"namespace": "ml", "pod": "p", **GPU, "units": "4", "cause": cause}
    wait = series("pending_pod_wait_seconds", labels, unsure=unsure)
    instead = [
        {"cause": "gated"},
        {"cause": "other"},
        *({"excuse": e} for e in ("preempting", "other_scheduler", "negative_priority")),
        # Fragmentation pages only when gpuslice is sure of it, and is otherwise a warning.
        *([{"unsure": "" if unsure else "true"}] if cause == "fragmentation" else []),
    ]
    misses: list[State] = [
        {wait: None},
        *({wait: None, series("pending_pod_wait_seconds", labels, other): 1200} for other in instead),
    ]
    return Case(alert, {wait: 1200}, labels, f"ml/p has waited 20m 0s for 4 × nvidia.com/gpu{ending}", misses)


def _simple(alert: str, metric: str, labels: dict[str, str], bad: Value, good: Value, summary: str) -> Case:
    return Case(alert, {series(metric, labels): bad}, labels, summary, [{series(metric, labels): good}])


age = series("analysis_age_seconds", instance="10.0.0.1:19478")
ratio, free = series("pool_fragmentation_ratio", POOL), series("pool_free_units", POOL)
slow, waited, samples = (
    series(f"probe_{name}", DEVICE)
    for name in ("waited_slowdown_sum", "waited_slowdown_count", "duration_seconds_count")
)
unbacked, memory = series("device_unbacked_units", DEVICE, GPU), series("pod_device_memory_used_bytes", POD_DEVICE)
pod_busy, device_busy = series("pod_device_utilization_ratio", POD_DEVICE), series("device_utilization_ratio", DEVICE)
holds = {series("pod_held_units", POD, GPU): 2, series("pod_device_held_units", POD_DEVICE, GPU, container="c"): 1}
sick = {series("device_needs_recovery", DEVICE, reason=reason): 1 for reason in ("reset", "uncorrectable_ecc")}
tenants, on_offer = series("device_tenants", DEVICE), series("device_free_units", DEVICE, GPU)
one_tenant = {tenants: 1, series("pod_device_held_units", POD_DEVICE, GPU): 1}
healthy_replicas = series("device_allocatable_units", DEVICE, GPU)
unheld = series("pod_device_unheld_use", POD_DEVICE)
advertised, allocatable = series("node_advertised_units", NODE, GPU), series("node_allocatable_units", NODE, GPU)
node_exporter, cluster_exporter = (
    series("exporter_info", NODE, exporter="node"),
    series("exporter_info", exporter="cluster"),
)
gpu_node, api_up = (
    series("pool_node_info", NODE, pool="a100", state="available"),
    series("source_up", NODE, source="kubernetes"),
)
build = series("build_info", version="0", simulated="false")


def down(source: str, reason: str, exporter: str = "node") -> Series:
    return series(
        "source_down_info", NODE if exporter == "node" else {}, exporter=exporter, source=source, reason=reason
    )


def _idle(readings: State, misses: list[State]) -> Case:
    return Case(
        "GpuHeldButIdle",
        {**holds, **readings},
        POD | GPU,
        "ml/p holds 2 × nvidia.com/gpu on n and has left it idle for hours",
        misses,
    )


CASES = [
    _waiting("GpuFragmentationBlockingPods", "fragmentation", ": enough are free, but not on one node"),
    _waiting("GpuMigLayoutBlockingPods", "mig_layout", ": the free MIG devices have other profiles"),
    _waiting("GpuCpuMemoryBlockingPods", "cpu_memory", ": nodes with free GPUs lack CPU or memory"),
    *(
        _waiting("GpuPodPending", cause, f" ({cause})")
        for cause in (
            *("pod_affinity", "spread", "volume", "host_port"),
            *("no_such_resource", "selector", "taint", "too_large", "unavailable", "shortage"),
        )
    ),
    _waiting("GpuPodPending", "fragmentation", " (fragmentation)", unsure="true"),
    Case(
        "GpuUnitsStranded",
        {ratio: 0.75, free: 8},
        POOL,
        "75% of the free nvidia.com/gpu in pool a100 is of no use to its pods",
        [{ratio: 0.5}, {free: 1}],
    ),
    Case(
        "GpuTimeSlicingContention",
        {slow: "+12", waited: "+4", samples: "+4"},
        DEVICE,
        "Tenants of GPU-0 on n run 3.0× slower than they would alone",
        [{slow: "+7"}, {slow: "+4", waited: "+1"}, {slow: "+0", waited: "+0"}],
    ),
    Case(
        "GpuReplicasWithoutMemory",
        {unbacked: 3, memory: 23e9, series("pod_device_memory_used_bytes", POD_DEVICE, pod="small"): 1e8},
        POD_DEVICE,
        "3 free replicas of GPU-0 on n have too little memory left; ml/p uses the most",
        [{unbacked: 0}],
    ),
    Case(
        "GpuReplicasWithoutMemory",
        {unbacked: 3},
        DEVICE,
        "3 free replicas of GPU-0 on n have too little memory left",
        [{unbacked: 0}],
    ),
    _simple(
        "GpuPodUnitsOnOneCard",
        "pod_device_stacked_units",
        POD_DEVICE,
        2,
        None,
        "ml/p holds 2 units that are all GPU-0 on n",
    ),
    _idle(
        {pod_busy: 0, device_busy: 1},
        [{pod_busy: 0.02}, {series("pod_device_utilization_ratio", POD_DEVICE, uuid="GPU-1"): 0.5}],
    ),
    _idle(
        {device_busy: 0},
        [{device_busy: 0.02}, {device_busy: None}, {series("device_encoder_utilization_ratio", DEVICE): 0.42}],
    ),
    Case(
        "GpuUsedWithoutHolding",
        {unheld: 1, memory: 5 * 2**30},
        POD_DEVICE,
        "ml/p uses 5GiB of GPU-0 on n without holding it",
        [{unheld: None}],
    ),
    Case("GpuUsedWithoutHolding", {unheld: 1}, POD_DEVICE, "ml/p uses GPU-0 on n without holding it", [{unheld: None}]),
    Case(
        "GpuUnitsNotAllocatable",
        {advertised: 8, allocatable: 6},
        NODE | GPU,
        "n advertises 2 × nvidia.com/gpu that cannot be allocated",
        [{allocatable: 8}, {advertised: 0, allocatable: 0}],
    ),
    _simple("GpuCardLost", "device_lost", DEVICE, 1, 0, "The driver has lost GPU-0 on n"),
    _simple(
        "GpuCardLostUnderPod",
        "pod_device_lost",
        POD_DEVICE,
        1,
        None,
        "ml/p holds GPU-0 on n, which the driver has lost",
    ),
    Case(
        "GpuSickCardTakesPods",
        {**sick, **one_tenant, series("pod_device_held_units", POD_DEVICE, GPU, pod="q"): 1, on_offer: 0},
        DEVICE,
        "GPU-0 on n needs recovery (reset, uncorrectable_ecc), and is held by ml/p, ml/q",
        [dict.fromkeys(sick), {tenants: 0}],
    ),
    Case(
        "GpuSickCardTakesPods",
        {
            healthy_replicas: 3,
            series("node_replicas", NODE, GPU): 4,
            advertised: 8,
            allocatable: 7,
            tenants: 0,
            on_offer: 3,
        },
        DEVICE,
        "GPU-0 on n has lost some of its replicas, and is still offered to new pods",
        [
            {healthy_replicas: 4},
            {healthy_replicas: 0, on_offer: 0, **one_tenant},
            {allocatable: 8},
            {series("pool_node_info", NODE, pool="a100", state="cordoned"): 1},
        ],
    ),
    _simple(
        "GpusliceMigDevicesHidden",
        "node_hidden_mig_devices",
        NODE,
        2,
        0,
        "The exporter on n cannot see 2 of its MIG devices",
    ),
    _simple("GpuNodeRejectingPods", "node_admission_rejections", NODE, 5, 2, "n refused 5 GPU pods in 15 minutes"),
    _simple("GpuVgpuUnlicensed", "device_vgpu_licensed", DEVICE, 0, 1, "The vGPU GPU-0 on n has no licence"),
    Case(
        "GpusliceSourceDown",
        {down("nvml", "lost_access"): 1, advertised: 8},
        NODE | {"source": "nvml", "reason": "lost_access"},
        "The exporter on n lost its access to the driver; the GPUs may be fine",
        [{down("nvml", "lost_access"): None}, {advertised: None}, {series("device_integrated", DEVICE): 1}],
    ),
    Case(
        "GpusliceSourceDown",
        {down("kubelet", "missing"): 1, series("device_integrated", DEVICE): 1},
        NODE | {"source": "kubelet", "reason": "missing"},
        "The exporter on n cannot read kubelet (missing)",
        [{down("kubelet", "missing"): None}],
    ),
    Case(
        "GpusliceSourceDown",
        {down("dra", "forbidden", "cluster"): 1},
        {"source": "dra", "reason": "forbidden"},
        "The cluster exporter cannot read dra (forbidden)",
        [{down("dra", "forbidden", "cluster"): None, down("dra", "not_served", "cluster"): 1}],
    ),
    Case(
        "GpusliceNodeExporterMissing",
        {gpu_node: 1},
        NODE,
        "n has GPUs, and no gpuslice exporter is scraped there",
        [{node_exporter: 1}, {gpu_node: None, series("pool_node_info", NODE, pool="a100", state="not_ready"): 1}],
    ),
    Case(
        "GpusliceClusterExporterMissing",
        {api_up: 1, build: 1},
        {},
        "No gpuslice cluster exporter is scraped",
        [{cluster_exporter: 1}, {api_up: None}],
    ),
    Case(
        "GpusliceAnalysisStale",
        {age: 90},
        {"instance": "10.0.0.1:19478"},
        "The exporter at 10.0.0.1:19478 shows changes up to 1m 30s late",
        [{age: 0.4}, {age: 30}],
    ),
    Case(
        "GpusliceProbeFailing",
        {series("probe_state", DEVICE, state="failed"): 1},
        DEVICE,
        "The probe fails on GPU-0 on n",
        [
            {series("probe_state", DEVICE, state="failed"): None, series("probe_state", DEVICE, state=state): 1}
            for state in ("probing", "off", "mps")
        ],
    ),
]

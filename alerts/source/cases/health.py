from alerts.source.cases.case import DEVICE, GPU, NODE, POD_DEVICE, Case, series, simple

sick = {series("device_needs_recovery", DEVICE, reason=reason): 1 for reason in ("reset", "uncorrectable_ecc")}
tenants, on_offer = series("device_tenants", DEVICE), series("device_free_units", DEVICE, GPU)
one_tenant = {tenants: 1, series("pod_device_held_units", POD_DEVICE, GPU): 1}
healthy_replicas = series("device_allocatable_units", DEVICE, GPU)
advertised, allocatable = series("node_advertised_units", NODE, GPU), series("node_allocatable_units", NODE, GPU)

used, promised = (series(f"pod_device_{name}_bytes", POD_DEVICE) for name in ("memory_used", "promised_memory"))
WIDE = {"namespace": "ml", "workload_kind": "Deployment", "workload": "wide"}
refused, misfits = series("node_admission_rejections", NODE), series("workload_admission_rejections", NODE, WIDE)

CASES = [
    Case(
        "GpuUnitsNotAllocatable",
        {advertised: 8, allocatable: 6},
        NODE | GPU,
        "n advertises 2 × nvidia.com/gpu that cannot be allocated",
        [{allocatable: 8}, {advertised: 0, allocatable: 0}],
    ),
    simple("GpuCardLost", "device_lost", DEVICE, 1, 0, "The driver has lost GPU-0 on n"),
    simple(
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
    simple(
        "GpusliceMigDevicesHidden",
        "node_hidden_mig_devices",
        NODE,
        2,
        0,
        "The exporter on n cannot see 2 of its MIG devices",
    ),
    Case(
        "GpuNodeRejectingPods", {refused: 5}, NODE, "n refused 5 GPU pods in 15 minutes", [{refused: 2}, {misfits: 5}]
    ),
    Case("GpuNodeRejectingPods", {refused: 5, misfits: 2}, NODE, "n refused 3 GPU pods in 15 minutes", [{refused: 4}]),
    Case(
        "GpuWorkloadRejected",
        {refused: 5, misfits: 5},
        WIDE,
        "Kubelets refused 5 pods of Deployment ml/wide in 15 minutes",
        [{misfits: None}, {misfits: 2}],
    ),
    Case(
        "GpuNodeNotAdvertising",
        {series("node_not_advertising", NODE): 1},
        NODE,
        "n has NVIDIA GPUs by its labels, and advertises none",
        [{series("node_not_advertising", NODE): None}],
    ),
    Case(
        "GpuPodOverItsShare",
        {used: 6e9, promised: 4e9},
        POD_DEVICE,
        "ml/p uses 150% of the memory that it was promised on GPU-0",
        [{used: 4.1e9}, {promised: None}],
    ),
    simple("GpuVgpuUnlicensed", "device_vgpu_licensed", DEVICE, 0, 1, "The vGPU GPU-0 on n has no licence"),
]

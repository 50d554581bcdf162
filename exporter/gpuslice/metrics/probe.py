"""The probe."""

from gpuslice.analysis.node.report import NodeReport
from gpuslice.metrics.declare import Distribution, Metric, Samples
from gpuslice.model.probe import BUDGET, DURATION_BUCKETS, Estimate, State, Totals

_DEVICE = ("node", "uuid")

STATE = Metric("probe_state", (*_DEVICE, "state"), "1 for the state that the probe is in on this device.")
CONTEXT = Metric("probe_context_open", _DEVICE, "1 while the probe has a CUDA context on the device.")
STRETCH = Metric("probe_stretch_ratio", _DEVICE, "How much longer one more tenant would take, in the last sample.")
SLOWDOWN = Metric("probe_slowdown_ratio", _DEVICE, "How much longer today's tenants take, in the last sample.")
POD_SLOWDOWN = Metric(
    "pod_device_slowdown_ratio",
    ("node", "namespace", "pod", "uuid"),
    "How much longer the pod's work on this device takes than it would alone, in the last sample.",
)
LOWER_BOUND = Metric("probe_lower_bound", _DEVICE, "1 if the time cap cut the last sample short.")
TIMESLICE = Metric("probe_timeslice_seconds", _DEVICE, "The median run between two waits, in the last sample.")
LONGEST_WAIT = Metric("probe_longest_wait_seconds", _DEVICE, "The longest wait in the last sample.")
PREEMPTION_RATE = Metric("probe_preemption_rate_hertz", _DEVICE, "Preemptions a second in the last sample.")
SM_CLOCK = Metric("probe_sm_clock_hertz", _DEVICE, "The SM clock that the kernel had while it ran.")
WAITED_SLOWDOWN = Metric(
    "probe_waited_slowdown",
    _DEVICE,
    "The slowdown of the samples that waited. Sum over count is the slowdown over a window.",
    "summary",
)
DURATION = Metric(
    "probe_duration_seconds", _DEVICE, "The host's time from launch to completion, first wait included.", "histogram"
)
RUNNING = Metric("probe_running_seconds_total", _DEVICE, "Time in which the kernel ran.", "counter")
WAITING = Metric("probe_waiting_seconds_total", _DEVICE, "Time in which the kernel waited for its turn.", "counter")
PREEMPTIONS = Metric("probe_preemptions_total", _DEVICE, "Times that the kernel was preempted.", "counter")
LOWER_BOUNDS = Metric("probe_lower_bound_samples_total", _DEVICE, "Samples that the time cap cut short.", "counter")
FAILURES = Metric("probe_failures_total", _DEVICE, "Workers that failed, crashed or hung.", "counter")
CHARGED = Metric(
    "probe_budget_used_seconds_total", _DEVICE, "Device time charged to the probe, switches included.", "counter"
)
BUDGET_RATIO = Metric("probe_budget_ratio", ("node",), "The most of a device's time that the probe may take.")


def collect_probes(out: Samples, report: NodeReport) -> None:
    node = report.snapshot.name
    for device in report.devices:
        uuid = device.device.uuid
        if (record := report.snapshot.probes.get(uuid)) is None:
            continue
        out.add(STATE, 1, node, uuid, record.state)
        if record.state is State.OFF:
            continue
        out.add(BUDGET_RATIO, BUDGET, node)
        out.add(CONTEXT, record.has_context, node, uuid)
        out.add(FAILURES, record.totals.failures, node, uuid)
        if record.totals.charged:
            out.add(CHARGED, record.totals.charged, node, uuid)
        if record.totals.samples:
            _collect_totals(out, record.totals, node, uuid)
        if record.latest:
            _collect_latest(out, record.latest, node, uuid)
            without_process = {load.pod for load in device.usage.loads if not load.active}
            for pod in set(device.tenants or ()) - without_process:
                out.add(POD_SLOWDOWN, record.latest.slowdown, node, *pod, uuid)


def _collect_totals(out: Samples, totals: Totals, *key: str) -> None:
    buckets = tuple(zip(DURATION_BUCKETS, totals.duration_buckets, strict=True))
    out.add(DURATION, Distribution(totals.samples, totals.duration_sum, buckets), *key)
    out.add(WAITED_SLOWDOWN, Distribution(totals.waited_samples, totals.slowdown_sum), *key)
    out.add(RUNNING, totals.running, *key)
    out.add(WAITING, totals.waiting, *key)
    out.add(PREEMPTIONS, totals.preemptions, *key)
    out.add(LOWER_BOUNDS, totals.lower_bounds, *key)


def _collect_latest(out: Samples, latest: Estimate, *key: str) -> None:
    out.add(STRETCH, latest.stretch, *key)
    out.add(SLOWDOWN, latest.slowdown, *key)
    out.add(LOWER_BOUND, latest.lower_bound, *key)
    out.add(TIMESLICE, latest.timeslice, *key)
    out.add(LONGEST_WAIT, latest.longest_wait, *key)
    out.add(PREEMPTION_RATE, latest.preemption_rate, *key)
    out.add(SM_CLOCK, latest.sm_clock, *key)

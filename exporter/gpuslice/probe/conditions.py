"""What the probe and its guards need to know of each device, taken from a node's report."""

from gpuslice.model.devices import SMALLEST_CONTEXT
from gpuslice.model.probe import Activity
from gpuslice.node.report import NodeReport
from gpuslice.node.tenants import DeviceReport
from gpuslice.probe.guards import Awaited, Conditions


def read_conditions(report: NodeReport, device: DeviceReport) -> Conditions:
    snapshot, rivals, card = report.snapshot, device.usage.rivals, device.device
    clustered = snapshot.source("kubernetes") is not None
    if device.tenants is not None:
        holders = device.tenants
        time_sliced = (device.replicas or 1) > 1 or len(holders) > 1
    else:
        # Without the kubelet, any holder on the node may be on this device.
        holders = tuple({row.pod.ref for row in report.usage.pods})
        time_sliced = not clustered or any(row.sharing == "time-slicing" for row in report.resources.values())
    sure_holders = len(holders) if device.tenants is not None or len(report.devices) == 1 else 0

    by_process = rivals is not None and all(process.memory_used is not None for process in rivals)
    memory = None
    if by_process:
        memory = {process.pid: process.memory_used or 0 for process in rivals or ()}
    elif card.memory and not card.integrated:
        memory = {0: card.memory.used}
    absent = (
        {load.pod for load in device.usage.loads if not load.active} if rivals else set(holders if by_process else ())
    )
    pods = snapshot.objects.pods if snapshot.objects and absent else ()
    pending = {pod.ref for pod in pods if pod.phase == "Pending"}

    nvml = snapshot.source("nvml")
    driver_answers = card.integrated or (bool(nvml and nvml.up) and not card.lost and card.exclusive is not None)
    return Conditions(
        time_sliced=time_sliced,
        tenants=sure_holders if rivals is None else len(rivals),
        members=frozenset((*holders, *(process.pid for process in rivals or ()), *_unseen(device))),
        tenant_memory=memory,
        memory_by_process=by_process,
        awaited=frozenset(Awaited(holder, holder in pending) for holder in absent),
        occupied=bool(rivals) if rivals is not None else bool(holders) or _may_hide_tenants(device),
        free_memory=_free_memory(device),
        integrated=card.integrated,
        mps=device.mps,
        exclusive=bool(card.exclusive),
        # While the node cannot be read, neither can the annotation that may be asking us to stop.
        paused=snapshot.objects.node.probe_paused if snapshot.objects else clustered,
        partitioned=card.layout is not None,
        switched_off=nvml is None and not card.integrated,
        readable=driver_answers,
        needs_recovery=bool(card.recovery),
    )


def read_activity(device: DeviceReport) -> Activity:
    card, rivals, shares = device.device, device.usage.rivals, None
    # A vGPU also takes turns with other virtual machines, whose processes the driver does not show.
    if rivals is not None and not card.vgpu and all(process.sm_utilization is not None for process in rivals):
        shares = {process.pid: process.sm_utilization or 0.0 for process in rivals}
    return Activity(card.readings.utilization, shares, card.readings.context_switch_rate)


def _free_memory(device: DeviceReport) -> int | None:
    """Memory that a tenant was promised is its own, although it may not be using it yet."""
    if (memory := device.device.memory) is None:
        return None
    free = memory.free + device.usage.probe_memory
    if device.promises is None:
        return free
    return min(free, memory.total - (device.promised_memory or 0)) if device.promises_are_whole else 0


def _may_hide_tenants(device: DeviceReport) -> bool:
    """With neither processes nor holders to go by, only the memory can show that our context is the last."""
    card, ours = device.device, device.usage.probe_memory
    if card.memory and ours and not card.integrated and card.memory.used - ours < SMALLEST_CONTEXT:
        return False
    return device.tenants is None


def _unseen(device: DeviceReport) -> tuple[str, ...]:
    """With neither processes nor holders to go by, someone may still be starting."""
    return ("unseen",) if device.usage.rivals is None and device.tenants is None else ()

"""What `why` says of a running pod."""

from collections.abc import Iterator
from typing import Any

from gpuslice.analysis.running import Trouble, gravest_first, neighbours, throttle_reasons, troubles
from gpuslice.model.pods import PodRef
from gpuslice.model.quantity import format_bytes
from gpuslice.model.running import WINDOW_MINUTES, DeviceUser, RunningDevice, RunningPod
from gpuslice.present.wording import counted

_HEADLINES = {
    Trouble.SICK_CARD: "is on a sick card",
    Trouble.CONTENTION: "is slowed by sharing its device",
    Trouble.THROTTLING: "is on a throttled card",
    Trouble.UNKNOWN: "may be slowed by its neighbours, but that was not measured",
    Trouble.NONE: "shows no contention, throttling or sick card",
}


def _cause(running: RunningPod) -> Trouble:
    found = [trouble for device in running.devices for trouble in troubles(device, running.pod)]
    return gravest_first(found or [Trouble.UNKNOWN])[0]


def summary(running: RunningPod) -> str:
    if not running.devices:
        return f"{running.pod} holds a GPU on {running.node}, but which is unknown; run `gpuslice doctor` there."
    return f"{running.pod} {_HEADLINES[_cause(running)]}. The figures are of the last {WINDOW_MINUTES} minutes."


def sentences(device: RunningDevice, pod: PodRef) -> Iterator[str]:
    found, others = troubles(device, pod), neighbours(device, pod)
    if device.lost:
        yield "Sick card: the driver has lost it. Move the pod, and tell whoever runs the node."
    elif device.needs_recovery:
        faults = ", ".join(device.needs_recovery)
        yield f"Sick card: it needs recovery ({faults}). Move the pod, and tell whoever runs the node."
    if Trouble.CONTENTION in found:
        yield _contention(device, others)
    elif Trouble.UNKNOWN in found:
        state = f"the probe's state is {device.probe_state}" if device.probe_state else "the probe does not run"
        yield f"Contention was not measured: {state}."
    elif device.slowdown is not None:
        seldom = f", in the {device.waited:.0%} of samples that waited" if device.waited else ""
        yield f"No contention to speak of: the slowdown is {device.slowdown:.1f}×{seldom}."
    else:
        yield "No contention: its neighbours are idle." if others else "No contention: no other pod is on this device."
    if device.mps_threads:
        yield f"MPS gives each client {device.mps_threads:.0%} of the device's threads."
    if device.host_memory:
        yield f"Processes outside any pod hold {format_bytes(device.host_memory)} here. Their use is not measured."
    if device.unlicensed:
        yield "Throttling: this vGPU has no licence, so the driver slows it."
    if reasons := throttle_reasons(device):
        held = ", ".join(f"{reason} for {share:.0%} of the time" for reason, share in reasons.items())
        clock = f" The clock is at {device.clock_ratio:.0%} of its highest." if device.clock_ratio else ""
        yield f"{'Throttling' if Trouble.THROTTLING in found else 'Slight throttling'}: {held}.{clock}"


def _contention(device: RunningDevice, others: list[DeviceUser]) -> str:
    text = f"Contention: work here takes {device.slowdown:.1f}× as long as it would alone"
    if device.waited is not None and device.waited < 0.995:
        text += f", for {device.waited:.0%} of the time"
    if device.longest_wait:
        text += f", and waits up to {device.longest_wait * 1000:.0f} ms for its turn"
    if not others:
        return f"{text}. No other pod is here now: a neighbour has left, or the pod's own processes take turns."
    if others[0].utilization is None:
        return f"{text}. The driver does not say how busy its {counted(len(others), 'neighbour')} may be."
    if not others[0].utilization:
        return f"{text}. Its neighbours read idle, so it may be the pod's own processes that take turns."
    return f"{text}. The busiest neighbour is {others[0].pod}, at {others[0].utilization:.0%}."


def user_rows(device: RunningDevice, pod: PodRef) -> Iterator[tuple[object, ...]]:
    for user in (*neighbours(device, pod), *(user for user in device.users if user.pod == pod)):
        role = ("this pod" if user.pod == pod else "neighbour") + ("" if user.holds else ", holds no unit of it")
        busy = None if user.utilization is None else f"{user.utilization:.0%}"
        yield *user.pod, busy, None if user.memory is None else format_bytes(user.memory), role


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def _use(user: DeviceUser) -> dict[str, Any]:
    memory = None if user.memory is None else int(user.memory)
    return {"utilization": _rounded(user.utilization), "memory_bytes": memory, "holds": user.holds}


def describe_running(running: RunningPod) -> dict[str, Any]:
    pod = running.pod
    devices = [
        {
            "node": device.node,
            "uuid": device.uuid,
            "product": device.product or None,
            "causes": troubles(device, pod),
            "detail": " ".join(sentences(device, pod)),
            "slowdown": _rounded(device.slowdown),
            "waited_ratio": _rounded(device.waited),
            "probe_state": device.probe_state or None,
            "throttled_by": list(throttle_reasons(device)),
            "clock_ratio": _rounded(device.clock_ratio),
            "needs_recovery": list(device.needs_recovery),
            "lost": device.lost,
            "device_utilization": _rounded(device.utilization),
            **_use(next(user for user in device.users if user.pod == pod)),
            "neighbours": [
                {"namespace": user.pod.namespace, "pod": user.pod.name, **_use(user)}
                for user in neighbours(device, pod)
            ],
        }
        for device in running.devices
    ]
    return {
        "cluster": running.cluster or None,
        "namespace": pod.namespace,
        "pod": pod.name,
        "cause": _cause(running),
        "summary": summary(running),
        "simulated": running.simulated,
        "devices": devices,
    }

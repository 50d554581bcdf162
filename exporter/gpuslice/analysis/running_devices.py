"""A running pod's devices and their other users, from its node's series."""

from typing import Protocol

from gpuslice.model.history import Key
from gpuslice.model.pods import PodRef
from gpuslice.model.running import DeviceUser, RunningDevice

BY_DEVICE: Key = ("uuid",)
_USER = ("uuid", "namespace", "pod")


class NodeSeries(Protocol):
    """All but `latest` are taken over the last minutes."""

    @property
    def name(self) -> str: ...

    def latest(self, metric: str, by: Key = BY_DEVICE) -> dict[Key, float]: ...

    def mean(self, metric: str, by: Key = BY_DEVICE) -> dict[Key, float]: ...

    def peak(self, metric: str) -> dict[Key, float]: ...

    def rate(self, metric: str) -> dict[Key, float]: ...


def _slowdowns(node: NodeSeries) -> dict[Key, tuple[float, float | None]]:
    """As the alert takes it. Until the counters have grown, the mean of the last samples stands in."""
    total, waited, samples = (
        node.rate(f"probe_{name}")
        for name in ("waited_slowdown_sum", "waited_slowdown_count", "duration_seconds_count")
    )
    found: dict[Key, tuple[float, float | None]] = {}
    found |= {key: (mean, None) for key, mean in node.mean("pod_device_slowdown_ratio").items()}
    found |= {key: (mean, None) for key, mean in node.mean("probe_slowdown_ratio").items()}
    for key, rate in waited.items():
        if rate and key in total:
            found[key] = total[key] / rate, min(1, rate / samples[key]) if samples.get(key) else None
    return found


def devices_of(node: NodeSeries, pod: PodRef) -> list[RunningDevice]:
    holders, memory = node.latest("pod_device_held_units", _USER), node.latest("pod_device_memory_used_bytes", _USER)
    users = sorted(holders.keys() | memory.keys() | node.latest("pod_device_unheld_use", _USER).keys())
    busy, threads = node.mean("pod_device_utilization_ratio", _USER), node.latest("pod_device_mps_thread_ratio")
    info = {key[0]: key[1:] for key in node.latest("device_info", ("uuid", "product", "parent_uuid"))}
    states = {key[0]: key[1] for key in node.latest("probe_state", ("uuid", "state"))}
    utilization, host = node.mean("device_utilization_ratio"), node.latest("device_host_memory_used_bytes")
    slowdowns, waits = (
        _slowdowns(node),
        node.peak("probe_longest_wait_seconds"),
    )
    throttled, sick = (
        node.mean("device_throttled", ("uuid", "reason")),
        node.latest("device_needs_recovery", ("uuid", "reason")),
    )
    clocks, top_clocks = node.mean("device_sm_clock_hertz"), node.latest("device_max_sm_clock_hertz")
    lost, licensed = node.latest("device_lost"), node.latest("device_vgpu_licensed")
    devices = []
    for uuid in (key[0] for key in users if key[1:] == tuple(pod)):
        product, parent = info.get(uuid, ("", ""))
        own, card = (uuid,), (parent or uuid,)  # Clocks belong to the card, and not to a MIG device.
        slowdown, waited = slowdowns.get(own, (None, None))
        devices.append(
            RunningDevice(
                node.name,
                uuid,
                product,
                tuple(
                    DeviceUser(PodRef(*key[1:]), key in holders, busy.get(key), memory.get(key))
                    for key in users
                    if key[0] == uuid
                ),
                utilization.get(own),
                host.get(own),
                states.get(uuid, ""),
                slowdown,
                waited,
                waits.get(own),
                threads.get(own),
                throttled={
                    key[1]: share for key, share in sorted(throttled.items()) if key[0] in (uuid, parent) and share
                },
                clock_ratio=clocks[card] / top_clocks[card] if card in clocks and top_clocks.get(card) else None,
                needs_recovery=tuple(
                    sorted({key[1] for key, value in sick.items() if value and key[0] in (uuid, parent)})
                ),
                lost=bool(lost.get(own) or lost.get(card)),
                unlicensed=licensed.get(own) == 0,
            )
        )
    return devices

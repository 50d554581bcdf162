"""A running pod's devices and their other users."""

from gpuslice.model.errors import GpusliceError, UsageError
from gpuslice.model.history import Key
from gpuslice.model.pods import PodRef
from gpuslice.model.running import WINDOW_MINUTES, DeviceUser, RunningDevice, RunningPod
from gpuslice.sources.prometheus.client import Prometheus
from gpuslice.sources.prometheus.selectors import key_of, select

_USER = ("uuid", "namespace", "pod")
_WINDOW = f"[{WINDOW_MINUTES}m]"


def has_series(server: Prometheus, cluster: str | None) -> bool:
    names = ("build_info", "node_advertised_units", "pod_held_units", "pod_device_held_units")
    return bool(server.instant(" or ".join(f"count({select(name, cluster=cluster)})" for name in names)))


def read_running(server: Prometheus, name: str, cluster: str | None) -> RunningPod | None:
    """None if no such pod holds or uses a GPU now. With no namespace, the name must be unique."""
    namespace, _, pod = name.rpartition("/")
    if not pod or "/" in namespace:
        raise UsageError(f"{name!r} is not NAMESPACE/POD")
    found = set()
    for metric in ("pod_held_units", "pod_device_held_units", "pod_device_unheld_use"):
        query = f"{select(metric, cluster=cluster, pod=pod)} or {select(metric, cluster=cluster, exported_pod=pod)}"
        keys = (key_of(labels, ("cluster", "namespace", "pod", "node")) for labels, _ in server.instant(query))
        found |= {key for key in keys if key[2] == pod and namespace in ("", key[1])}
    if not found:
        return None
    first = min(found)
    if len(clusters := sorted({key[0] for key in found})) > 1:
        raise GpusliceError(f"the clusters {', '.join(map(repr, clusters))} each have a pod {name}; pass --cluster")
    if len(namespaces := {key[1] for key in found}) > 1:
        raise GpusliceError(
            f"{len(namespaces)} namespaces have a pod {pod}; write NAMESPACE/POD, such as {first[1]}/{pod}"
        )
    # A pod that was made again under its name can show on two nodes for a few minutes.
    ref, nodes = PodRef(first[1], pod), sorted(key[3] for key in found)
    devices = tuple(device for node in nodes for device in _Node(server, first[0], node).devices_of(ref))
    simulated = server.instant(select("build_info", cluster=first[0], simulated="true"))
    return RunningPod(first[0], ref, ", ".join(nodes), devices, bool(simulated))


class _Node:
    def __init__(self, server: Prometheus, cluster: str, name: str) -> None:
        self._server, self._cluster, self._name = server, cluster, name

    def _read(self, metric: str, by: Key = ("uuid",), query: str = "{}") -> dict[Key, float]:
        found: dict[Key, float] = {}
        for labels, value in self._server.instant(query.format(select(metric, cluster=self._cluster, node=self._name))):
            key = key_of(labels, by)
            found[key] = max(value, found.get(key, value))
        return found

    def _mean(self, metric: str, by: Key = ("uuid",)) -> dict[Key, float]:
        return self._read(metric, by, f"avg_over_time({{}}{_WINDOW})")

    def _slowdowns(self) -> dict[Key, tuple[float, float | None]]:
        """As the alert takes it. Until the counters have grown, the mean of the last samples stands in."""
        total, waited, samples = (
            self._read(f"probe_{name}", query=f"sum by (uuid) (rate({{}}{_WINDOW}))")
            for name in ("waited_slowdown_sum", "waited_slowdown_count", "duration_seconds_count")
        )
        found: dict[Key, tuple[float, float | None]] = {}
        found |= {key: (mean, None) for key, mean in self._mean("pod_device_slowdown_ratio").items()}
        found |= {key: (mean, None) for key, mean in self._mean("probe_slowdown_ratio").items()}
        for key, rate in waited.items():
            if rate and key in total:
                found[key] = total[key] / rate, min(1, rate / samples[key]) if samples.get(key) else None
        return found

    def devices_of(self, pod: PodRef) -> list[RunningDevice]:
        holders, memory = self._read("pod_device_held_units", _USER), self._read("pod_device_memory_used_bytes", _USER)
        users = sorted(holders.keys() | memory.keys() | self._read("pod_device_unheld_use", _USER).keys())
        busy, threads = self._mean("pod_device_utilization_ratio", _USER), self._read("pod_device_mps_thread_ratio")
        info = {key[0]: key[1:] for key in self._read("device_info", ("uuid", "product", "parent_uuid"))}
        states = {key[0]: key[1] for key in self._read("probe_state", ("uuid", "state"))}
        utilization, host = self._mean("device_utilization_ratio"), self._read("device_host_memory_used_bytes")
        slowdowns, waits = (
            self._slowdowns(),
            self._read("probe_longest_wait_seconds", query=f"max_over_time({{}}{_WINDOW})"),
        )
        throttled, sick = (
            self._mean("device_throttled", ("uuid", "reason")),
            self._read("device_needs_recovery", ("uuid", "reason")),
        )
        clocks, top_clocks = self._mean("device_sm_clock_hertz"), self._read("device_max_sm_clock_hertz")
        lost, licensed = self._read("device_lost"), self._read("device_vgpu_licensed")
        devices = []
        for uuid in (key[0] for key in users if key[1:] == tuple(pod)):
            product, parent = info.get(uuid, ("", ""))
            own, card = (uuid,), (parent or uuid,)  # Clocks belong to the card, and not to a MIG device.
            slowdown, waited = slowdowns.get(own, (None, None))
            devices.append(
                RunningDevice(
                    self._name,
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

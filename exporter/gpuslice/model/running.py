"""What Prometheus knows of a running pod's devices, over the last minutes."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpuslice.model.pods import PodRef

WINDOW_MINUTES = 10


@dataclass(frozen=True, slots=True)
class DeviceUser:
    pod: PodRef
    holds: bool
    utilization: float | None
    memory: float | None


@dataclass(frozen=True, slots=True)
class RunningDevice:
    node: str
    uuid: str
    product: str
    users: tuple[DeviceUser, ...]
    """With the pod itself."""
    utilization: float | None
    host_memory: float | None
    probe_state: str
    slowdown: float | None
    """The mean over the probe's samples that waited."""
    waited: float | None
    """The share of its samples that did."""
    longest_wait: float | None
    mps_threads: float | None
    throttled: Mapping[str, float]
    """The share of the time, by reason."""
    clock_ratio: float | None
    needs_recovery: tuple[str, ...]
    lost: bool
    unlicensed: bool


@dataclass(frozen=True, slots=True)
class RunningPod:
    cluster: str
    pod: PodRef
    node: str
    devices: tuple[RunningDevice, ...]
    simulated: bool

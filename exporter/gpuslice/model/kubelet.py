"""What the kubelet says it has, and has handed out."""

from dataclasses import dataclass

from gpuslice.model.device_key import DeviceKey
from gpuslice.model.frozen import frozen
from gpuslice.model.pods import PodRef


@dataclass(frozen=True, slots=True, order=True)
class Unit:
    resource: str
    device_id: str


@dataclass(frozen=True, slots=True, order=True)
class Assignment:
    pod: PodRef
    container: str
    unit: Unit
    part: float | None = None
    """How much of a claimed device the pod has, where that is known."""


@frozen
class Claimed:
    pod: PodRef
    container: str
    device: DeviceKey


@frozen
class KubeletReading:
    allocatable: tuple[Unit, ...] | None = ()
    """Healthy units, held or not. None if this kubelet does not tell."""
    assignments: tuple[Assignment, ...] = ()
    claimed: tuple[Claimed, ...] = ()

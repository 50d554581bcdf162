"""What slows a running pod: its neighbours, its card's clocks, or its card's health."""

from enum import StrEnum

from gpuslice.model.pods import PodRef
from gpuslice.model.running import DeviceUser, RunningDevice

_NOTICEABLE = 1.2
_OFTEN = 0.1
_BUSY = 0.05
_NEAR_FULL_SPEED = 0.9
_HARMLESS_REASONS = ("idle", "display_clock")


class Trouble(StrEnum):
    """The gravest first."""

    SICK_CARD = "sick_card"
    CONTENTION = "contention"
    THROTTLING = "throttling"
    UNKNOWN = "unknown"
    """Contention cannot be ruled out, and was not measured."""
    NONE = "none"


def neighbours(device: RunningDevice, pod: PodRef) -> list[DeviceUser]:
    """The busiest first. Where use is not measured, the largest."""
    others = (user for user in device.users if user.pod != pod)
    return sorted(others, key=lambda user: (-(user.utilization or 0), -(user.memory or 0), user.pod))


def throttle_reasons(device: RunningDevice) -> dict[str, float]:
    return {
        reason: share
        for reason, share in device.throttled.items()
        if reason not in _HARMLESS_REASONS and share >= _OFTEN
    }


def troubles(device: RunningDevice, pod: PodRef) -> list[Trouble]:
    found = []
    if device.lost or device.needs_recovery:
        found.append(Trouble.SICK_CARD)
    others = neighbours(device, pod)
    if device.slowdown is None:
        if any(user.utilization is None or user.utilization >= _BUSY for user in others):
            found.append(Trouble.UNKNOWN)
    elif device.slowdown >= _NOTICEABLE and (device.waited is None or device.waited >= _OFTEN):
        found.append(Trouble.CONTENTION)
    # A busy card often sits at its power cap with its clock all but full.
    if device.unlicensed or (throttle_reasons(device) and (device.clock_ratio or 0) < _NEAR_FULL_SPEED):
        found.append(Trouble.THROTTLING)
    return gravest_first(found)


def gravest_first(found: list[Trouble]) -> list[Trouble]:
    return [trouble for trouble in Trouble if trouble in found] or [Trouble.NONE]

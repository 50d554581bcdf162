"""Whether a device class is one of GPUs."""

from collections.abc import Collection, Iterable

from gpuslice.cluster.work import NODE_SHARE, UncertaintyError, Work
from gpuslice.integrations.dra.devices import Devices
from gpuslice.integrations.dra.inventory import take_inventory
from gpuslice.integrations.dra.model import DeviceClass, SliceDevice
from gpuslice.integrations.dra.selectors import accepted, selector
from gpuslice.model.device_key import DeviceKey


def described(devices: Iterable[SliceDevice]) -> Devices:
    """Devices that no slice publishes, to try selectors on."""
    return Devices(list(devices), take_inventory(()))


def is_gpu_class(name: str, found: DeviceClass | None, drivers: Collection[str]) -> bool:
    """It is if it could accept a device of one of these drivers, whether or not one is published now."""
    if found is None:
        return any(name.partition(".")[2] == driver.partition(".")[2] for driver in drivers)
    for driver in drivers:
        # A bare device has no attributes. Reading the driver's, or refusing other drivers, shows what a class is for.
        if _reads_domain(found, driver) or (verdict := _accepts_any_of(found, driver)):
            return True
        if verdict is None and _accepts_any_of(found, "") is False:
            return True
    return False


def _accepts_any_of(found: DeviceClass, driver: str) -> bool | None:
    """None if that depends on more than the driver."""
    bare = described([SliceDevice(DeviceKey(driver, "", ""), "")])
    try:
        return bool(accepted(found.selectors, bare, bare.all, Work(NODE_SHARE)))
    except UncertaintyError:
        return None


def _reads_domain(found: DeviceClass, driver: str) -> bool:
    try:
        return any(field.domain == driver for each in found.selectors for field in selector(each).reads.domains)
    except UncertaintyError:
        return True  # Its claims then say that the selector cannot be evaluated, and are not passed over in silence.

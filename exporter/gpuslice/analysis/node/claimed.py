"""The kubelet's claimed devices as ordinary units, by way of the node's own slices."""

from collections.abc import Sequence

from gpuslice.analysis.dra.inventory import is_healthy, take_inventory
from gpuslice.model.claims import Slice, SliceDevice
from gpuslice.model.devices import Device
from gpuslice.model.kubelet import Assignment, KubeletReading, Unit


def _uuid(published: SliceDevice, devices: Sequence[Device]) -> str:
    if uuid := published.text("uuid"):
        return uuid
    # A partition that is made on demand has no UUID in its slice. It is known only if it is the one of its profile.
    place = published.text("parentUUID"), published.text("profile")
    found = [device.uuid for device in devices if device.mig and (device.mig.parent_uuid, device.mig.profile) == place]
    return found[0] if len(found) == 1 else published.key.name


def with_claimed(kubelet: KubeletReading, slices: Sequence[Slice], devices: Sequence[Device]) -> KubeletReading:
    if not slices and not kubelet.claimed:
        return kubelet
    published = take_inventory(slices).devices
    claimed = []
    for each in kubelet.claimed:
        device_id = _uuid(published[each.device], devices) if each.device in published else each.device.name
        claimed.append(Assignment(each.pod, each.container, Unit(each.device.driver, device_id)))
    partitioned = {device.uuid for device in devices if device.layout}
    healthy = {
        Unit(key.driver, uuid)
        for key, device in published.items()
        if (uuid := device.text("uuid")) and uuid not in partitioned and is_healthy(device)
    }
    allocatable = None if kubelet.allocatable is None else (*kubelet.allocatable, *sorted(healthy))
    return KubeletReading(allocatable, (*kubelet.assignments, *claimed))

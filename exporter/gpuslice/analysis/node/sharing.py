"""How a resource is shared: its replicas, and how much of a card one unit is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from gpuslice.analysis.labels import Labelled, card_slices
from gpuslice.analysis.node.holdings import Ids
from gpuslice.model.devices import MPS_COMMAND, Device, HostReading
from gpuslice.model.resources import SHARED_SUFFIX


@dataclass(frozen=True, slots=True)
class ResourceSharing:
    resource: str
    product: str
    sharing: str
    """none, time-slicing or mps; empty if unknown."""
    replicas: int | None
    gpus_per_unit: float | None
    label_mismatch: bool | None
    device_replicas: Mapping[str, int]
    device_gpus_per_unit: Mapping[str, float | None]


def runs_mps(device: Device, host: HostReading) -> bool:
    if device.integrated and host.mps_running:
        return True
    return any(p.mps_client or (p.origin and p.origin.command == MPS_COMMAND) for p in device.processes or ())


def describe_sharing(
    resource: str,
    advertised: int | None,
    ids: Mapping[str, Ids],
    labelled: Labelled,
    devices: Mapping[str, Device],
    host: HostReading,
) -> ResourceSharing:
    own = [devices[uuid] for uuid in ids]
    complete = bool(ids) and advertised in (None, sum(len(device.seen) for device in ids.values()))
    if complete:
        by_device = {uuid: max(device.seen) + 1 for uuid, device in ids.items()}
    else:
        usable = sum(not (device.layout or device.unresolved) for device in devices.values())
        by_device = dict.fromkeys(ids, _replicas_from_some_ids(ids, advertised or 0, labelled.replicas, usable))
    replicas = max(by_device.values(), default=labelled.replicas)

    unit_gpus: dict[str, float | None] = {}
    for device in own:
        share = _share_or_label(device, labelled, devices)
        unit_gpus[device.uuid] = None if share is None else share / by_device[device.uuid]
    if not own:
        per_unit = _labelled_share(labelled) / replicas if replicas else None
    elif None in unit_gpus.values():
        per_unit = None
    else:
        per_unit = fmean([gpus or 0 for gpus in unit_gpus.values()], [by_device[uuid] for uuid in unit_gpus])

    # Where only some cards are shared under a new name, the label describes those and not the old name.
    comparable = bool(ids) and labelled.replicas is not None and advertised is not None
    return ResourceSharing(
        resource,
        product=labelled.product or next((device.product for device in own if device.product), ""),
        sharing=_strategy(resource, replicas, labelled, own, host),
        replicas=replicas,
        gpus_per_unit=per_unit,
        label_mismatch=replicas != labelled.replicas if comparable else None,
        device_replicas=by_device,
        device_gpus_per_unit=unit_gpus,
    )


def _replicas_from_some_ids(ids: Mapping[str, Ids], advertised: int, labelled: int | None, devices: int) -> int:
    """An id that is unhealthy and not held shows nowhere, so take the least count that explains the capacity."""
    seen = max((max(device.seen) + 1 for device in ids.values()), default=1)
    if labelled and labelled >= seen and advertised % labelled == 0:
        return labelled
    for count in range(seen, min(advertised, 10_000) + 1):
        if advertised % count == 0 and (not devices or advertised // count <= max(devices, len(ids))):
            return count
    return seen


def card_share(device: Device, devices: Mapping[str, Device]) -> float | None:
    """How much of a physical card the device is."""
    if device.mig and device.mig.compute_slices:
        parent = devices.get(device.mig.parent_uuid)
        slices = (parent.layout.slices if parent and parent.layout else None) or card_slices(device.product)
        return device.mig.compute_slices / slices
    return None if device.mig or device.unresolved else 1.0


def _share_or_label(device: Device, labelled: Labelled, devices: Mapping[str, Device]) -> float | None:
    if (share := card_share(device, devices)) is not None:
        return share
    is_mig = device.mig or device.uuid.startswith("MIG-") or "/gi" in device.uuid
    return None if is_mig and not labelled.profile else _labelled_share(labelled)


def _labelled_share(labelled: Labelled) -> float:
    return labelled.profile.compute_slices / card_slices(labelled.product) if labelled.profile else 1.0


def _strategy(resource: str, replicas: int | None, labelled: Labelled, own: Sequence[Device], host: HostReading) -> str:
    if replicas == 1:
        return "none"
    if labelled.sharing == "mps" or any(runs_mps(device, host) for device in own):
        return "mps"
    return "time-slicing" if replicas or resource.endswith(SHARED_SUFFIX) else labelled.sharing

"""The kubelet's claimed devices as ordinary units, by way of the node's own slices."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpuslice.integrations.dra.inventory import Inventory, is_healthy
from gpuslice.integrations.dra.model import Allocation, SliceDevice
from gpuslice.model.device_key import DeviceKey
from gpuslice.model.devices import Device
from gpuslice.model.kubelet import Assignment, KubeletReading, Unit
from gpuslice.model.pods import PodRef
from gpuslice.node.snapshot import NodeSnapshot

Parts = Mapping[tuple[PodRef, DeviceKey], float | None]
"""How much of each device a pod has. None where that is in a claim which has not been read."""


class ClaimedCards(NamedTuple):
    product: str
    gpus: float | None


def parts_of(snapshot: NodeSnapshot, inventory: Inventory) -> Parts:
    unfinished = {pod.ref for pod in snapshot.objects.pods if not pod.finished} if snapshot.objects else None
    users: dict[DeviceKey, set[PodRef]] = defaultdict(set)
    for each in snapshot.kubelet.claimed if snapshot.kubelet else ():
        if unfinished is None or each.pod in unfinished:
            users[each.device].add(each.pod)
    parts: dict[tuple[PodRef, DeviceKey], float | None] = {}
    for key, pods in users.items():
        device = inventory.devices.get(key)
        if device and device.shareable:
            consumed = _consumed(snapshot, inventory, device, pods)
            parts |= {(pod, key): consumed.get(pod) for pod in pods}
        else:
            parts |= {(pod, key): 1 / len(pods) for pod in pods}
    return parts


def _consumed(
    snapshot: NodeSnapshot, inventory: Inventory, device: SliceDevice, pods: set[PodRef]
) -> dict[PodRef, float]:
    shares: list[tuple[Allocation, set[PodRef]]] = []
    for claim in snapshot.claims:
        named = {PodRef(claim.namespace, name) for name in claim.reserved_for}
        if claim.for_group and snapshot.objects:
            own = (pod for pod in snapshot.objects.pods if pod.namespace == claim.namespace)
            named |= {pod.ref for pod in own if any(each.claim == claim.name for each in pod.claims)}
        if users := pods & named:
            shares += (
                (each, users) for each in claim.allocations or () if each.device == device.key and not each.admin
            )
    found: dict[PodRef, float] = defaultdict(float)
    amounts = inventory.allocated_shares([each for each, _ in shares]) if shares else ()
    for (_, users), amount in zip(shares, amounts, strict=True):
        for pod in users:
            found[pod] += amount / (inventory.unit_share(device) or 1) / len(users)
    return found


def claimed_cards(parts: Parts, inventory: Inventory) -> dict[PodRef, ClaimedCards]:
    """The slices size a device, so a partition counts even where the driver's own cannot be told from its twins."""
    found: dict[PodRef, ClaimedCards] = {}
    for (pod, key), part in parts.items() if inventory.devices else ():
        device = inventory.devices.get(key)
        size = inventory.unit_gpus(key) * (inventory.unit_share(device) if device else 1)
        product, gpus = found.get(pod) or ClaimedCards(device.text("productName") if device else "", 0)
        found[pod] = ClaimedCards(product, None if gpus is None or part is None else gpus + part * size)
    return found


def _uuid(published: SliceDevice, devices: Sequence[Device], pod_uids: Collection[str]) -> str:
    if uuid := published.text("uuid"):
        return uuid
    # A partition that is made on demand has no UUID in its slice. It is the card's one device of that profile, or else
    # the one of them on which its pod runs.
    place = published.text("parentUUID"), published.text("profile")
    found = [device for device in devices if device.mig and (device.mig.parent_uuid, device.mig.profile) == place]
    if found[1:]:
        found = [each for each in found if any(p.origin and p.origin.pod_uid in pod_uids for p in each.processes or ())]
    return found[0].uuid if len(found) == 1 else published.key.name


def with_claimed(
    snapshot: NodeSnapshot, inventory: Inventory, parts: Parts, devices: Sequence[Device]
) -> KubeletReading:
    kubelet, published = snapshot.kubelet or KubeletReading(), inventory.devices
    if not snapshot.kubelet or not (published or kubelet.claimed):
        return kubelet
    uids = {pod.ref: pod.runtime.uids for pod in (snapshot.objects.pods if snapshot.objects else ()) if pod.runtime}
    users: dict[DeviceKey, set[str]] = defaultdict(set)
    for each in kubelet.claimed:
        users[each.device].update(uids.get(each.pod, ()))
    ids = {key: _uuid(published[key], devices, own) if key in published else key.name for key, own in users.items()}
    # Two partitions that lead to one device, as when a pod has both and runs on one, are both left unresolved.
    counts = Counter(ids.values())
    ids |= {
        key: key.name
        for key, uuid in ids.items()
        if counts[uuid] > 1 and key in published and not published[key].text("uuid")
    }
    claimed = [
        Assignment(
            each.pod, each.container, Unit(each.device.driver, ids[each.device]), parts.get((each.pod, each.device))
        )
        for each in kubelet.claimed
    ]
    partitioned = {device.uuid for device in devices if device.layout}
    healthy = {
        Unit(key.driver, uuid)
        for key, device in published.items()
        if (uuid := device.text("uuid")) and uuid not in partitioned and is_healthy(device)
    }
    allocatable = None if kubelet.allocatable is None else (*kubelet.allocatable, *sorted(healthy))
    return KubeletReading(allocatable, (*kubelet.assignments, *claimed))

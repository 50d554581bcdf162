"""Who holds the claimed devices, in the same terms as any other unit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from gpuslice.analysis.dra.inventory import Inventory, cards_per_unit, is_healthy, unit_of
from gpuslice.analysis.units import NodeUnits, PodUnits, Usage
from gpuslice.model.claims import Claim, DeviceKey, SliceDevice
from gpuslice.model.pods import Pod, PodRef


@dataclass(frozen=True, slots=True)
class Held:
    """One device of one claim."""

    claim: Claim
    device: DeviceKey
    node: str
    units: float
    pods: tuple[Pod, ...]


@dataclass(frozen=True, slots=True)
class DraUsage:
    usage: Usage
    held: tuple[Held, ...]
    held_gpus: Mapping[tuple[PodRef, str], float]
    units: Mapping[tuple[str, str], list[list[SliceDevice]]]
    """By node and driver, the devices of each unit."""

    def gpus_per_unit(self, node: str, driver: str) -> float | None:
        units = self.units.get((node, driver))
        return fmean(cards_per_unit(devices[0]) for devices in units) if units else None

    def unused(self) -> dict[tuple[str, str, str, str], float]:
        """The units of claims that no pod uses, by node, namespace, claim and driver."""
        unused: dict[tuple[str, str, str, str], float] = defaultdict(float)
        for each in self.held:
            if not each.pods:
                unused[each.node, each.claim.namespace, each.claim.name, each.device.driver] += each.units
        return dict(sorted(unused.items()))


def _exact(units: float) -> float:
    """Seven sevenths must make one, or a full card would show a trace as free."""
    return round(units, 9)


def count_claims(
    inventory: Inventory, claims: Iterable[Claim], pods: Iterable[Pod], nodes: Collection[str], drivers: Collection[str]
) -> DraUsage:
    users = {pod.ref: pod for pod in pods if pod.claims and not pod.finished}
    held = []
    for claim in claims:
        own = tuple(pod for name in claim.reserved_for if (pod := users.get(PodRef(claim.namespace, name))))
        for allocation in claim.allocations or ():
            device = inventory.devices.get(allocation.device)
            node = device.node if device else claim.node
            if not allocation.admin and allocation.device.driver in drivers and node in nodes:
                held.append(Held(claim, allocation.device, node, inventory.allocated_share(allocation), own))

    on_node: dict[tuple[str, str], float] = defaultdict(float)
    by_pod: dict[tuple[str, PodRef, str], float] = defaultdict(float)
    gpus: dict[tuple[PodRef, str], float] = defaultdict(float)
    for each in held:
        driver, device = each.device.driver, inventory.devices.get(each.device)
        on_node[each.node, driver] += each.units
        for pod in each.pods:  # A shared claim is split evenly, so that pods add up to their node.
            by_pod[each.node, pod.ref, driver] += each.units / len(each.pods)
            gpus[pod.ref, driver] += each.units / len(each.pods) * (cards_per_unit(device) if device else 1)

    units = _group(inventory, nodes)
    rows = []
    for key in sorted(units.keys() | on_node.keys()):
        healthy = sum(any(map(is_healthy, devices)) for devices in units.get(key, ()))
        rows.append(NodeUnits(*key, len(units.get(key, ())), healthy, _exact(on_node.get(key, 0))))
    # A claim is reserved a moment before its pod is bound.
    holders = [
        PodUnits(replace(users[ref], node=node), driver, _exact(n)) for (node, ref, driver), n in sorted(by_pod.items())
    ]
    return DraUsage(Usage(tuple(rows), tuple(holders)), tuple(held), dict(gpus), units)


def _group(inventory: Inventory, nodes: Collection[str]) -> dict[tuple[str, str], list[list[SliceDevice]]]:
    units: dict[tuple[str, str], dict[object, list[SliceDevice]]] = defaultdict(lambda: defaultdict(list))
    for device in inventory.devices.values():
        if device.node in nodes:
            units[device.node, device.key.driver][unit_of(device)].append(device)
    return {key: list(own.values()) for key, own in units.items()}

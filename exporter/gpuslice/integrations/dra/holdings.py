"""Who holds the claimed devices, in the same terms as any other unit."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gpuslice.cluster.ledger import Holding, Supply
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.supplies import ClaimedUnits
from gpuslice.cluster.units import NodeUnits, PodUnits, Usage
from gpuslice.integrations.dra.inventory import (
    Inventory,
    cards_per_unit,
    count_cards,
    is_healthy,
    take_inventory,
    units_of,
)
from gpuslice.integrations.dra.model import Allocation, Claim, SliceDevice
from gpuslice.integrations.dra.published import Published
from gpuslice.integrations.dra.spare import spare_of
from gpuslice.model.device_key import DeviceKey
from gpuslice.model.frozen import frozen
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod, PodRef


@frozen
class Held:
    """One device of one claim."""

    claim: Claim
    device: DeviceKey
    node: str
    units: float
    pods: tuple[Pod, ...]


@dataclass(frozen=True, eq=False)
class DraHoldings(ClaimedUnits):
    held: tuple[Held, ...]
    units: Mapping[tuple[str, str], list[list[SliceDevice]]]
    """By node and driver, the devices of each unit."""

    def gpus_per_unit(self, node: str, driver: str) -> float | None:
        units = self.units.get((node, driver))
        return math.fsum(cards_per_unit(devices[0]) for devices in units) / len(units) if units else None


def _exact(units: float) -> float:
    """Seven sevenths must make one, or a full card would show a trace as free."""
    return round(units, 9)


def count_node(state: ClusterState, node: Node) -> DraHoldings | None:
    return _by_node(state)[state.nodes.position[node.name]]


def _by_node(state: ClusterState) -> list[DraHoldings | None]:
    return state.momentary("DRA usage", lambda: state.per_node("DRA usage", lambda node: _count_node(state, node)))


def _count_node(state: ClusterState, node: Node) -> DraHoldings | None:
    published, name = state.live(Published), node.name
    by_device: dict[DeviceKey, list[tuple[Claim, Allocation]]] = defaultdict(list)
    for claim, allocation in published.allocations(name):
        if allocation.device.driver in state.resources.drivers:
            by_device[allocation.device].append((claim, allocation))
    devices = published.devices(name)
    if not devices and not by_device:
        return None
    inventory, pods = devices.inventory if devices else take_inventory(()), state.of(Pod)
    held = [
        Held(claim, key, name, share, _users(published, pods, claim))
        for key, own in by_device.items()
        for (claim, _), share in zip(own, inventory.allocated_shares([each for _, each in own]), strict=True)
    ]

    by_pod: dict[tuple[PodRef, str], float] = defaultdict(float)
    taken: dict[DeviceKey, float] = defaultdict(float)
    unused: dict[tuple[str, str, str, str], float] = defaultdict(float)
    holds = []
    for each in held:
        driver, gpus = each.device.driver, each.units * inventory.unit_gpus(each.device)
        source = driver if each.device in inventory.devices else None
        taken[each.device] += each.units
        if not each.pods:
            unused[name, each.claim.namespace, each.claim.name, driver] += each.units
            holds.append(Holding(None, driver, gpus, source))
        for pod in each.pods:  # A shared claim is split evenly, so that pods add up to their node.
            ref = pod.ref
            by_pod[ref, driver] += each.units / len(each.pods)
            holds.append(Holding(ref, driver, gpus / len(each.pods), source))

    all_units = units_of(devices.listed if devices else ())
    units: dict[tuple[str, str], list[list[SliceDevice]]] = {}
    for unit in all_units:
        units.setdefault((name, unit[0].key.driver), []).append(unit)
    drivers = sorted({driver for _, driver in units} | {key.driver for key in taken})
    counted = [_count_driver(name, driver, inventory, units.get((name, driver), []), taken) for driver in drivers]
    holders = [PodUnits(_on(pods[ref], name), driver, _exact(n)) for (ref, driver), n in sorted(by_pod.items())]
    usage, supplies = Usage(tuple(row for row, _ in counted), tuple(holders)), tuple(own for _, own in counted)
    cards = count_cards(inventory, all_units, taken)
    return DraHoldings(usage, supplies, tuple(holds), cards, dict(sorted(unused.items())), tuple(held), units)


def _count_driver(
    node: str, driver: str, inventory: Inventory, groups: list[list[SliceDevice]], taken: Mapping[DeviceKey, float]
) -> tuple[NodeUnits, Supply]:
    allocatable = 0
    free = unhealthy = gpus = on_offer = uncarved = 0.0
    for group in groups:
        spare, size = spare_of(inventory, group, taken), cards_per_unit(group[0])
        allocatable += any(map(is_healthy, group))
        free, unhealthy = free + spare.free, unhealthy + spare.unhealthy
        gpus, on_offer, uncarved = gpus + size, on_offer + spare.free * size, uncarved + spare.uncarved * size
    held = sum([units for key, units in taken.items() if key.driver == driver])
    advertised, product = len(groups), groups[0][0].text("productName") if groups else ""
    row = NodeUnits(node, driver, advertised, allocatable, _exact(held), _exact(free), _exact(unhealthy))
    return row, Supply(driver, product, sharing="", gpus=gpus, on_offer=on_offer, uncarved=uncarved)


def _users(published: Published, pods: Mapping[PodRef, Pod], claim: Claim) -> tuple[Pod, ...]:
    named = [pods.get(PodRef(claim.namespace, name)) for name in published.users(claim)]
    return tuple([pod for pod in named if pod and pod.claims and not pod.finished])


def _on(pod: Pod, node: str) -> Pod:
    """A claim is reserved a moment before its pod is bound."""
    return pod if pod.node == node else replace(pod, node=node)

"""Who holds the claimed devices, in the same terms as any other unit."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from gpuslice.analysis.dra.inventory import cards_per_unit, is_healthy, take_inventory, unit_of
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.analysis.units import NodeUnits, PodUnits, Usage
from gpuslice.model.claims import Allocation, Claim, DeviceKey, Slice, SliceDevice
from gpuslice.model.cluster import Cluster
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod, PodRef
from gpuslice.model.resources import GpuResources


@dataclass(frozen=True, slots=True)
class Held:
    """One device of one claim."""

    claim: Claim
    device: DeviceKey
    node: str
    units: float
    pods: tuple[Pod, ...]


@dataclass(frozen=True, slots=True, eq=False)
class DraUsage:
    """One node's."""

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


def count_claims(state: ClusterState) -> list[DraUsage]:
    """For each node that has DRA devices, or claims on ones that it had."""
    return list(filter(None, _by_node(state)))


def count_all_claims(cluster: Cluster, resources: GpuResources) -> list[DraUsage]:
    """From scratch. Pods with no claims have no part in it, and are not indexed."""
    if not any(isinstance(item, Slice | Claim) for item in cluster.others):
        return []
    return count_claims(
        ClusterState(replace(cluster, pods=tuple(pod for pod in cluster.pods if pod.claims)), resources)
    )


def count_node(state: ClusterState, node: Node) -> DraUsage | None:
    return _by_node(state)[state.nodes.position[node.name]]


def _by_node(state: ClusterState) -> list[DraUsage | None]:
    return state.momentary("DRA usage", lambda: state.per_node("DRA usage", lambda node: _count_node(state, node)))


def _count_node(state: ClusterState, node: Node) -> DraUsage | None:
    devices, name = state.dra.devices(node.name), node.name
    by_device: dict[DeviceKey, list[tuple[Claim, Allocation]]] = defaultdict(list)
    for claim, allocation in state.dra.allocations(name):
        if allocation.device.driver in state.resources.drivers:
            by_device[allocation.device].append((claim, allocation))
    if not devices and not by_device:
        return None
    inventory = devices.inventory if devices else take_inventory(())
    held = [
        Held(claim, key, name, share, _users(state, claim))
        for key, own in by_device.items()
        for (claim, _), share in zip(own, inventory.allocated_shares([each for _, each in own]), strict=True)
    ]

    on_node: dict[str, float] = defaultdict(float)
    by_pod: dict[tuple[PodRef, str], float] = defaultdict(float)
    gpus: dict[tuple[PodRef, str], float] = defaultdict(float)
    for each in held:
        driver, device = each.device.driver, inventory.devices.get(each.device)
        on_node[driver] += each.units
        for pod in each.pods:  # A shared claim is split evenly, so that pods add up to their node.
            by_pod[pod.ref, driver] += each.units / len(each.pods)
            gpus[pod.ref, driver] += each.units / len(each.pods) * (cards_per_unit(device) if device else 1)

    grouped: dict[str, dict[object, list[SliceDevice]]] = defaultdict(lambda: defaultdict(list))
    for device in devices.listed if devices else ():
        grouped[device.key.driver][unit_of(device)].append(device)
    units = {(name, driver): list(own.values()) for driver, own in grouped.items()}
    rows = []
    for driver in sorted(grouped.keys() | on_node.keys()):
        groups = units.get((name, driver), ())
        healthy = sum(any(map(is_healthy, group)) for group in groups)
        rows.append(NodeUnits(name, driver, len(groups), healthy, _exact(on_node.get(driver, 0))))
    holders = [
        PodUnits(_on(state.of(Pod)[ref], name), driver, _exact(n)) for (ref, driver), n in sorted(by_pod.items())
    ]
    return DraUsage(Usage(tuple(rows), tuple(holders)), tuple(held), dict(gpus), units)


def _users(state: ClusterState, claim: Claim) -> tuple[Pod, ...]:
    pods = (state.of(Pod).get(PodRef(claim.namespace, name)) for name in claim.reserved_for)
    return tuple(pod for pod in pods if pod and pod.claims and not pod.finished)


def _on(pod: Pod, node: str) -> Pod:
    """A claim is reserved a moment before its pod is bound."""
    return pod if pod.node == node else replace(pod, node=node)

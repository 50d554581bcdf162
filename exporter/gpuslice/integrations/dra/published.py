"""Which slices and allocated claims belong to which node, kept current as they change."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from gpuslice.integrations.dra.devices import Devices
from gpuslice.integrations.dra.inventory import take_inventory
from gpuslice.integrations.dra.model import Allocation, Claim, Slice
from gpuslice.model.pods import Pod, PodRef

_Pool = tuple[str, str]
"""A driver, and the name of one of its pools."""


def _file(index: dict[Any, dict[Any, Any]], under: Hashable, key: Hashable, item: Any, present: bool) -> None:
    if present:
        index.setdefault(under, {})[key] = item
    elif under in index:
        index[under].pop(key, None)
        if not index[under]:
            del index[under]


class Published:
    def __init__(self) -> None:
        self._slices: dict[_Pool, dict[str, Slice]] = {}
        self._pools: dict[str, dict[str, _Pool]] = {}
        """By node, the pool of each slice that has devices there."""
        self._nodes: dict[_Pool, set[str]] = {}
        self._claims: dict[_Pool | str, dict[tuple[str, str], Claim]] = {}
        """Under each pool that they draw on, and under the node that their allocation names."""
        self._reserved: dict[PodRef, dict[tuple[str, str], Claim]] = {}
        self._for_groups: dict[tuple[str, str], Claim] = {}
        self._members: dict[tuple[str, str], dict[str, PodRef]] = {}
        """By claim, the bound pods of any group that refer to it."""
        self._referred: dict[PodRef, dict[tuple[str, str], None]] = {}
        self._devices: dict[str, Devices] = {}

    def update(self, item: object, *, present: bool) -> Iterable[str]:
        if isinstance(item, Pod):
            return self._update_pod(item, present=present) if item.claims else ()
        if isinstance(item, Slice):
            return self._update_slice(item, present=present)
        return self._update_claim(item, present=present) if isinstance(item, Claim) else ()

    def _update_pod(self, pod: Pod, *, present: bool) -> set[str]:
        touched = self._nodes_claimed_by(pod.ref)
        if not (pod.group and pod.node) or pod.finished:
            return touched
        for key in ((pod.namespace, each.claim) for each in pod.claims):
            _file(self._members, key, pod.name, pod.ref, present)
            _file(self._referred, pod.ref, key, None, present)
        return touched | self._nodes_claimed_by(pod.ref)

    def _update_slice(self, item: Slice, *, present: bool) -> set[str]:
        pool = item.driver, item.pool
        _file(self._slices, pool, item.name, item, present)
        for node in {device.node for device in item.devices}:
            _file(self._pools, node, item.name, pool, present)
        before = self._nodes.pop(pool, set())
        if slices := self._slices.get(pool):
            self._nodes[pool] = {device.node for each in slices.values() for device in each.devices}
        touched = before | self._nodes.get(pool, set())
        for node in touched:
            self._devices.pop(node, None)
        # A claim whose device comes or goes moves between that device's node and the one that it names itself.
        return touched | {claim.node for claim in self._claims.get(pool, {}).values()}

    def _update_claim(self, claim: Claim, *, present: bool) -> set[str]:
        if claim.allocations is None:
            return set()
        for under in {claim.node, *(allocation.device[:2] for allocation in claim.allocations)}:
            _file(self._claims, under, claim.key, claim, present)
        for name in claim.reserved_for:
            _file(self._reserved, PodRef(claim.namespace, name), claim.key, claim, present)
        if claim.for_group and present:
            self._for_groups[claim.key] = claim
        elif claim.for_group:
            self._for_groups.pop(claim.key, None)
        return self._near(claim)

    def _near(self, claim: Claim) -> set[str]:
        nodes = {claim.node}
        for allocation in claim.allocations or ():
            nodes.update(self._nodes.get(allocation.device[:2], ()))
        return nodes

    def reserved_for(self, pod: PodRef) -> list[Claim]:
        claims = self._reserved.get(pod, {})
        if referred := self._referred.get(pod):
            claims = claims | {key: self._for_groups[key] for key in referred if key in self._for_groups}
        return list(claims.values())

    def users(self, claim: Claim) -> Iterable[str]:
        members = sorted(self._members.get(claim.key, ())) if claim.for_group else ()
        return dict.fromkeys((*claim.reserved_for, *members))

    def _nodes_claimed_by(self, pod: PodRef) -> set[str]:
        return set().union(*map(self._near, self.reserved_for(pod)))

    def slices_of(self, pools: Iterable[_Pool]) -> list[Slice]:
        return [each for pool in sorted(pools) for each in self._slices[pool].values()]

    def has_slices(self, node: str) -> bool:
        return node in self._pools

    def nodes(self) -> list[str]:
        return sorted(self._pools)

    def devices(self, node: str) -> Devices | None:
        if node not in self._pools:
            return None
        if (devices := self._devices.get(node)) is None:
            pools = set(self._pools[node].values())
            inventory = take_inventory(each for pool in pools for each in self._slices[pool].values())
            devices = self._devices[node] = Devices(inventory.by_node.get(node, []), inventory)
        return devices

    def node_of(self, claim: Claim, allocation: Allocation) -> str:
        """A device that its driver no longer publishes is still held, on the node that its claim names."""
        for node in self._nodes.get(allocation.device[:2], ()):
            if (devices := self.devices(node)) and (device := devices.inventory.devices.get(allocation.device)):
                return device.node
        return claim.node

    def allocations(self, node: str) -> Iterator[tuple[Claim, Allocation]]:
        """Those that hold a device of this node. Admin access holds none."""
        claims: dict[tuple[str, str], Claim] = {}
        claims |= self._claims.get(node, {})
        for pool in self._pools.get(node, {}).values():
            claims |= self._claims.get(pool, {})
        for key in sorted(claims):
            for allocation in claims[key].allocations or ():
                if not allocation.admin and self.node_of(claims[key], allocation) == node:
                    yield claims[key], allocation

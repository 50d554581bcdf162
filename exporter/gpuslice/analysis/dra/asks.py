"""A pod's claims, as an ask like any other: so many units, and each node's stock of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from gpuslice.analysis.dra.allocator import Allocator, Taken
from gpuslice.analysis.dra.inventory import Inventory, is_healthy
from gpuslice.analysis.dra.selectors import UnknowableError, matches
from gpuslice.analysis.scheduling.supply import Ask, Stock, Supply
from gpuslice.model.claims import ClaimSpec, DeviceKey, DeviceRequest, Dra, SliceDevice
from gpuslice.model.pods import Pod
from gpuslice.model.resources import NVIDIA_DRIVER, find_mig_profile

MOST_SHARERS = 256
"""The API's limit on the pods that one claim is reserved for."""


@dataclass(frozen=True, slots=True)
class _Demand:
    once: tuple[ClaimSpec, ...] = ()
    """Unallocated claims that exist already. Copies of the pod would share them."""
    each: tuple[ClaimSpec, ...] = ()
    """From templates, so every copy gets its own."""
    pinned: frozenset[str] = frozenset()
    """The nodes of its allocated claims."""

    @property
    def requests(self) -> list[DeviceRequest]:
        return [request for claim in (*self.once, *self.each) for choices in claim.requests for request in choices]


class DraAsks:
    def __init__(self, dra: Dra, inventory: Inventory, nodes: Collection[str], drivers: Collection[str]) -> None:
        self._inventory = inventory
        self._drivers = sorted(drivers, key=lambda driver: (driver != NVIDIA_DRIVER, driver))
        self._nodes = sorted(node for node in inventory.by_node if node in nodes)
        self._classes = {each.name: each for each in dra.classes}
        self._claims = {(claim.namespace, claim.name): claim for claim in dra.claims}
        self._templates = {(claim.namespace, claim.name): claim for claim in dra.templates}
        self._known: dict[_Demand, Ask] = {}
        self._matches: dict[tuple[str, tuple[str, ...], str], list[SliceDevice]] = {}
        self._taken: dict[str, dict[DeviceKey, Counter[str] | None]] = defaultdict(dict)
        for allocation in (each for claim in dra.claims for each in claim.allocations or () if not each.admin):
            if device := inventory.devices.get(allocation.device):
                taken, consumed = self._taken[device.node], allocation.consumed
                taken[device.key] = (
                    None if consumed is None else (taken.get(device.key) or Counter()) + Counter(consumed)
                )

    def for_claims(self, pod: Pod) -> tuple[Ask | None, bool]:
        """The ask for the pod's GPU claims, and whether it also claims other drivers' devices."""
        once: list[ClaimSpec] = []
        each: list[ClaimSpec] = []
        pinned, foreign = set(), False
        try:
            for reference in pod.claims:
                source = self._claims if reference.claim else self._templates
                claim = source.get((pod.namespace, reference.claim or reference.template))
                if claim is None:
                    kind = "ResourceClaim" if reference.claim else "ResourceClaimTemplate"
                    raise UnknowableError(f"the {kind} {reference.claim or reference.template} was not found")
                ours = tuple(choices for choices in claim.spec.requests if self._is_ours(choices[0].device_class))
                foreign |= ours != claim.spec.requests
                if ours and claim.allocations is not None:
                    devices = (self._inventory.devices.get(allocation.device) for allocation in claim.allocations)
                    pinned |= {device.node if device else claim.node for device in devices} - {""}
                elif ours:
                    (once if reference.claim else each).append(replace(claim.spec, requests=ours))
        except UnknowableError as error:
            return (Ask(Supply(self._drivers[0], {}, unknown=str(error)), 0) if self._nodes else None), True
        demand = _Demand(tuple(once), tuple(each), frozenset(pinned))
        return (self._ask(demand) if demand != _Demand() else None), foreign

    def for_extended(self, resource: str, units: int) -> Ask | None:
        """For a resource that a device class serves on nodes that do not advertise it."""
        name = next((each.name for each in self._classes.values() if each.extended_resource == resource), None)
        return self._ask(_Demand(each=(ClaimSpec(((DeviceRequest("", name, count=units),),)),))) if name else None

    def _is_ours(self, name: str) -> bool:
        if (found := self._classes.get(name)) is None:
            return any(name.partition(".")[2] == driver.partition(".")[2] for driver in self._drivers)
        text = " ".join(found.selectors)
        if "device.driver" in text:
            return any(f"{quote}{driver}{quote}" in text for driver in self._drivers for quote in "'\"")
        return any(self._matching(DeviceRequest("", name), node) for node in self._nodes)

    def _matching(self, request: DeviceRequest, node: str) -> list[SliceDevice]:
        key = request.device_class, request.selectors, node
        if (found := self._matches.get(key)) is None:
            kind = self._classes.get(request.device_class)
            devices = self._inventory.by_node[node] if kind else []
            selectors = (*(kind.selectors if kind else ()), *request.selectors)
            found = self._matches[key] = [each for each in devices if all(matches(s, each) for s in selectors)]
        return found

    def _ask(self, demand: _Demand) -> Ask:
        if (ask := self._known.get(demand)) is None:
            try:
                ask = self._work_out(demand)
            except UnknowableError as error:
                units = sum(
                    choices[0].count or 1 for claim in (*demand.once, *demand.each) for choices in claim.requests
                )
                ask = Ask(Supply(self._drivers[0], {}, unknown=str(error)), units)
            self._known[demand] = ask
        return ask

    def _work_out(self, demand: _Demand) -> Ask:
        requests = demand.requests
        nodes = [node for node in self._nodes if demand.pinned <= {node}]
        offered = {node: found for node in nodes if (found := [d for r in requests for d in self._matching(r, node)])}
        firsts = [choices[0] for claim in (*demand.once, *demand.each) for choices in claim.requests]
        units = sum(r.count or max((len(self._matching(r, node)) for node in offered), default=1) for r in firsts)
        stocks, copies = {}, {}
        for node in offered if requests else nodes:
            taken = self._taken.get(node, {})
            copies[node], free = self._count(demand, node, units, taken, heed_taints=True)
            tainted = any(device.taints for device in offered.get(node, ()))
            mended = self._count(demand, node, units, taken, heed_taints=False)[1] if tainted else free
            empty = self._count(demand, node, units, {}, heed_taints=False)[1] if mended < units else mended
            stocks[node] = Stock(empty, free, mended)

        devices = [device for found in offered.values() for device in found]
        classes = [DeviceRequest("", request.device_class) for request in requests]
        supply = Supply(
            devices[0].key.driver if devices else self._drivers[0],
            stocks,
            copies=copies,
            one_node=bool(demand.once),
            whole_units=all(not device.shareable and self._inventory.unit_share(device) == 1 for device in devices),
            classes=tuple(request.device_class for request in requests),
            unselected=not offered and any(self._matching(request, node) for request in classes for node in nodes),
        )
        profile = find_mig_profile(" ".join(selector for request in requests for selector in request.selectors))
        return Ask(
            replace(supply, profile=profile, free_profiles=self._free_profiles(nodes)) if profile else supply, units
        )

    def _count(self, demand: _Demand, node: str, units: int, taken: Taken, *, heed_taints: bool) -> tuple[int, int]:
        """How many copies of the pod the node's devices serve, and its free units for one such pod."""
        if not units:
            return MOST_SHARERS, 1
        allocator = Allocator(self._inventory, lambda request: self._matching(request, node), heed_taints=heed_taints)

        def repeat(claims: Sequence[ClaimSpec], start: Taken | None, most: int) -> int:
            times = 0
            while times < most and start is not None and (start := allocator.allocate(claims, start)) is not None:
                times += 1
            return times

        if copies := repeat(demand.each, allocator.allocate(demand.once, taken), MOST_SHARERS):
            return copies, units if demand.once else units * copies
        # Fewer than it needs. They count towards telling fragmentation from a shortage.
        singly = ClaimSpec((tuple(replace(request, count=1) for request in demand.requests),))
        return 0, repeat([singly], taken, units - 1)

    def _free_profiles(self, nodes: Sequence[str]) -> dict[str, Counter[str]]:
        """MIG devices that are carved already and are free. Possible partitions are no layout to be changed."""
        return {
            node: Counter(
                device.text("profile")
                for device in self._inventory.by_node[node]
                if not device.consumes and is_healthy(device) and device.key not in self._taken.get(node, {})
            )
            for node in nodes
        }

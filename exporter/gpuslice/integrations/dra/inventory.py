"""The published devices of each node, grouped into units."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from gpuslice.cluster.labels import card_slices
from gpuslice.cluster.matching import untolerated
from gpuslice.integrations.dra.model import Allocation, Counters, Slice, SliceDevice
from gpuslice.model.device_key import DeviceKey
from gpuslice.model.frozen import frozen
from gpuslice.model.resources import find_mig_profile

_COMPUTE = "multiprocessors"
_PARTITION = "-mig-"


@frozen
class Inventory:
    devices: Mapping[DeviceKey, SliceDevice]
    by_node: Mapping[str, list[SliceDevice]]
    counters: Mapping[tuple[str, str], Counters]
    """By driver and pool."""

    def counters_of(self, device: SliceDevice) -> Counters:
        return self.counters.get(device.key[:2], {})

    def unit_share(self, device: SliceDevice) -> float:
        """How much of its unit the device is: a partition's share of the compute, or else of its scarcest counter."""
        if not device.consumes:
            return 1.0
        # A card has more multiprocessors than its seven slices together, so the slices count, as they do elsewhere.
        if share := _profile_share(device.text("profile"), device.text("productName")):
            return share
        totals = self.counters_of(device)
        shares = {key: used / totals[key] for key, used in device.consumes.items() if totals.get(key)}
        if not shares:
            return 1.0
        if compute := [share for (_, name), share in shares.items() if name == _COMPUTE]:
            return compute[0]
        # A counter of 1 marks a place, such as one memory slice, and is always taken whole.
        if amounts := [share for key, share in shares.items() if totals[key] > 1000]:
            return max(amounts)
        sets = {counter_set for counter_set, _ in shares}
        return len(shares) / sum(counter_set in sets for counter_set, _ in totals)

    def unit_gpus(self, key: DeviceKey) -> float:
        """How much of a card the device's unit is. For one that is no longer published, only its name tells."""
        if device := self.devices.get(key):
            return cards_per_unit(device)
        if any(card_of(other) == card_of(key) for other in self.devices):
            return 0.0  # Its card has been cut anew.
        product = next((each.text("productName") for each in self.devices.values()), "")
        return _profile_share(key.name.partition(_PARTITION)[2].replace("g", "g.", 1), product) or 1.0

    def allocated_shares(self, allocations: Sequence[Allocation]) -> list[float]:
        """What each of these allocations of one device holds of its unit."""
        device = self.devices.get(allocations[0].device)
        if device is None:
            return [1 / len(allocations)] * len(allocations)  # It is still held, though no longer published.
        if len(allocations) == 1 and allocations[0].consumed is None:
            return [self.unit_share(device)]
        fractions = [_largest_fraction(device, allocation) for allocation in allocations]
        if unmetered := fractions.count(0):
            # A share that consumes nothing uses the device all the same. It holds an even part of what is left.
            even = min(1 / len(fractions), max(0, 1 - sum(fractions)) / unmetered)
            fractions = [fraction or even for fraction in fractions]
        share = self.unit_share(device)
        return [share * fraction for fraction in fractions]


def _largest_fraction(device: SliceDevice, allocation: Allocation) -> float:
    if allocation.consumed is None:
        return 1.0
    parts = (
        used / has.value
        for name, used in allocation.consumed.items()
        if (has := device.capacity.get(name)) and has.value
    )
    return max(parts, default=0.0)


def units_of(devices: Iterable[SliceDevice]) -> list[list[SliceDevice]]:
    """A card and its possible partitions draw on the same counters, and are one unit. So are two faces of one UUID."""
    units: dict[tuple[str, str, str], list[SliceDevice]] = defaultdict(list)
    for device in devices:
        driver, pool, name = device.key
        counter_set = min(device.consumes)[0] if device.consumes else ""
        units[driver, pool, counter_set or device.text("uuid") or name].append(device)
    return list(units.values())


def is_healthy(device: SliceDevice) -> bool:
    return not (device.taints and untolerated((), device.taints))


def card_of(key: DeviceKey) -> DeviceKey:
    """NVIDIA's driver names a MIG device after its card, as in gpu-0-mig-1g10gb-19-0."""
    return key._replace(name=key.name.partition(_PARTITION)[0])


def cards_per_unit(device: SliceDevice) -> float:
    if device.consumes or "profile" not in device.attributes:
        return 1.0
    return _profile_share(device.text("profile"), device.text("productName")) or 1.0


def count_cards(inventory: Inventory, units: Sequence[Sequence[SliceDevice]], taken: Iterable[DeviceKey] = ()) -> int:
    """The cards that these units lie on. One that is held and no longer published is still in the node."""
    parts = [unit[-1] for unit in units if cards_per_unit(unit[-1]) < 1]
    parents = {each.text("parentUUID") for each in parts} - {""}
    withdrawn = {card_of(key) for key in taken if key not in inventory.devices and inventory.unit_gpus(key)}
    return len(units) - len(parts) + len(parents) + len(withdrawn)


@lru_cache(maxsize=256)
def _profile_share(name: str, product: str) -> float | None:
    profile = find_mig_profile(name)
    return min(1.0, profile.compute_slices / card_slices(product)) if profile else None


def take_inventory(slices: Iterable[Slice]) -> Inventory:
    """While a driver updates a pool, its old and new slices stand side by side. Only the newest count."""
    pools: dict[tuple[str, str], list[Slice]] = defaultdict(list)
    for each in sorted(slices, key=lambda each: each.name):
        pools[each.driver, each.pool].append(each)
    devices: dict[DeviceKey, SliceDevice] = {}
    counters: dict[tuple[str, str], dict[tuple[str, str], int]] = defaultdict(dict)
    for pool, own in pools.items():
        newest = max(each.generation for each in own)
        for each in own:
            if each.generation == newest:
                devices |= {device.key: device for device in each.devices}
                counters[pool].update(each.counters)
    by_node = defaultdict(list)
    for device in devices.values():
        by_node[device.node].append(device)
    return Inventory(devices, dict(by_node), dict(counters))

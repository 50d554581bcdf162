"""What claims leave of one unit: a device, or a card with its possible partitions."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuslice.integrations.dra.inventory import Inventory, is_healthy
from gpuslice.integrations.dra.model import Counters, SliceDevice
from gpuslice.model.device_key import DeviceKey


class Spare(NamedTuple):
    """In parts of the unit."""

    free: float = 0
    unhealthy: float = 0
    uncarved: float = 0
    """No device fits into it while the held ones stay."""


_ALL, _NONE = Spare(free=1), Spare()


def spare_of(inventory: Inventory, devices: Sequence[SliceDevice], held: Mapping[DeviceKey, float]) -> Spare:
    """The scheduler allocates device by device, so a held one that is tainted takes nothing from the others."""
    taken = [device for device in devices if device.key in held]
    if not taken and all(map(is_healthy, devices)):
        return _ALL
    left = 1 - sum([held[device.key] for device in taken])
    if left <= 0:
        return _NONE

    def obtainable(among: Sequence[SliceDevice]) -> float:
        in_shared = sum(max(0, inventory.unit_share(each) - held[each.key]) for each in among if each.key in held)
        others = [each for each in among if each.key not in held]
        if not devices[0].consumes:
            return in_shared if taken else float(bool(others))
        options = tuple((inventory.unit_share(each), each.consumes) for each in others)
        totals = inventory.counters_of(devices[0])
        counters = tuple((key, totals.get(key, 0)) for key in {key: 0 for each in devices for key in each.consumes})
        return min(left, in_shared + _most(options, tuple(each.consumes for each in taken), counters))

    if_healthy = obtainable(devices) if taken else 1
    healthy = list(filter(is_healthy, devices))
    free = if_healthy if len(healthy) == len(devices) else obtainable(healthy)
    return Spare(free, if_healthy - free, left - if_healthy)


@lru_cache(maxsize=4096)
def _most(
    options: tuple[tuple[float, Counters], ...],
    taken: tuple[Counters, ...],
    counters: tuple[tuple[tuple[str, str], int], ...],
) -> float:
    """The share that more devices could take. MIG's placements nest, so the smallest or the largest first is best."""

    def fill(ordered: list[tuple[float, Counters]]) -> float:
        left, total = {key: has - sum(each.get(key, 0) for each in taken) for key, has in counters}, 0.0
        for share, consumes in ordered:
            if all(left[key] >= amount for key, amount in consumes.items()):
                left |= {key: left[key] - amount for key, amount in consumes.items()}
                total += share
        return total

    ranked = sorted(options, key=lambda option: (option[0], sum(option[1].values())))
    return max(fill(ranked), fill(ranked[::-1]))

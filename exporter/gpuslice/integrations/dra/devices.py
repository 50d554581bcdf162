"""One node's published devices, in the forms that selectors and the search work on.

These forms leave out UUIDs and names, so that nodes of one make share their results.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from gpuslice.integrations.dra.cel import Field
from gpuslice.integrations.dra.inventory import Inventory
from gpuslice.integrations.dra.model import SliceDevice
from gpuslice.integrations.dra.search import Make
from gpuslice.model.device_key import DeviceKey

T = TypeVar("T", bound=Hashable)

DeviceSet = int
"""Bit n is the node's nth device."""

Column = tuple[tuple[type, Any], ...]
"""One field's type and value for each device. To a cache, True would otherwise be 1."""

_SOME_TEXT = (str, "\0")
"""No literal that a selector is compared with by text can be this, as it would need an escape."""


@lru_cache(maxsize=4096)
def _shared(value: T) -> T:
    return value


class Devices:
    def __init__(self, listed: Sequence[SliceDevice], inventory: Inventory) -> None:
        self.listed = listed
        self.inventory = inventory
        self.all: DeviceSet = (1 << len(listed)) - 1
        self.of_class: dict[tuple[str, ...], DeviceSet] = {}
        """What each device class's selectors accept, once that is known."""
        self._columns: dict[Field, tuple[Column, frozenset[str], Column]] = {}
        self._groups: dict[str, tuple[DeviceSet, ...]] = {}

    @cached_property
    def position(self) -> dict[DeviceKey, int]:
        return {device.key: position for position, device in enumerate(self.listed)}

    @cached_property
    def make(self) -> Make:
        pools = list(dict.fromkeys(device.key[:2] for device in self.listed))
        return Make.of(
            tuple((pools.index(d.key[:2]), d.consumes, d.capacity, d.taints, d.shareable) for d in self.listed),
            tuple(tuple(self.inventory.counters.get(pool, {}).items()) for pool in pools),
        )

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        found = {Field("driver"), Field("allowMultipleAllocations")}
        for device in self.listed:
            for section, names in (("attributes", device.attributes), ("capacity", device.capacity)):
                for domain, _, name in (each.rpartition("/") for each in names):
                    found.add(Field(section, domain or device.key.driver, name))
        return tuple(sorted(found))

    def column(self, field: Field) -> Column:
        return self._read(field)[0]

    def texts(self, field: Field) -> frozenset[str]:
        return self._read(field)[1]

    def column_without_texts(self, field: Field) -> Column:
        return self._read(field)[2]

    def _read(self, field: Field) -> tuple[Column, frozenset[str], Column]:
        if (found := self._columns.get(field)) is None:
            values = _values(self.listed, field)
            column = tuple(zip(map(type, values), values, strict=True))
            found = self._columns[field] = _forms(column)
        return found

    def groups(self, attribute: str) -> tuple[DeviceSet, ...]:
        """For each device, those that have the same value of this attribute. None do for a device that lacks it."""
        if (found := self._groups.get(attribute)) is None:
            domain, _, name = attribute.rpartition("/")
            values = _values(self.listed, Field("attributes", domain, name), own_domain=not domain)
            by_value: dict[Hashable, DeviceSet] = {}
            for position, value in enumerate(values):
                by_value[value] = by_value.get(value, 0) | 1 << position
            by_value[None] = 0
            found = self._groups[attribute] = _shared(tuple(by_value[value] for value in values))
        return found


@lru_cache(maxsize=256)
def _forms(column: Column) -> tuple[Column, frozenset[str], Column]:
    texts = frozenset(value for kind, value in column if kind is str)
    return column, texts, _shared(tuple(_SOME_TEXT if entry[0] is str else entry for entry in column))


def _values(devices: Sequence[SliceDevice], field: Field, *, own_domain: bool = False) -> list[Any]:
    section, domain, name = field
    if section == "driver":
        return [device.key.driver for device in devices]
    if section == "allowMultipleAllocations":
        return [device.shareable for device in devices]
    qualified = f"{domain}/{name}"
    names = [name if own_domain or device.key.driver == domain else qualified for device in devices]
    if section == "attributes":
        return [device.attributes.get(own) for device, own in zip(devices, names, strict=True)]
    found = [device.capacity.get(own) for device, own in zip(devices, names, strict=True)]
    return [capacity.value if capacity else None for capacity in found]

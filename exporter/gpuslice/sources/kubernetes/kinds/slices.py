"""ResourceSlice objects, to the model."""

import math
from collections.abc import Collection as Set
from functools import lru_cache, partial
from sys import intern

import msgspec

from gpuslice.model.claims import Attribute, Capacity, Counters, DeviceKey, Slice, SliceDevice, Version
from gpuslice.model.frozen import FrozenMap
from gpuslice.model.nodes import Taint
from gpuslice.model.quantity import parse_quantity
from gpuslice.sources.kubernetes import wire
from gpuslice.sources.kubernetes.collection import Collection

API = "/apis/resource.k8s.io/v1"

Quantity = str | int | float
_Integer = int  # The next class has fields called int and bool.
_Boolean = bool


class _Attribute(wire.Wire):
    string: str | None = None
    version: str | None = None
    int: _Integer | None = None
    bool: _Boolean | None = None


class _Range(wire.Wire):
    min: Quantity | None = None
    max: Quantity | None = None
    step: Quantity | None = None


class _Policy(wire.Wire):
    default: Quantity | None = None
    valid_values: list[Quantity] | None = None
    valid_range: _Range | None = None


class _Amount(wire.Wire):
    value: Quantity = 0
    request_policy: _Policy | None = None


class _Counters(wire.Wire):
    name: str = ""
    counter_set: str = ""
    counters: dict[str, _Amount] | None = None


class _Device(wire.Wire):
    name: str = ""
    node_name: str = ""
    attributes: dict[str, _Attribute] | None = None
    capacity: dict[str, _Amount] | None = None
    consumes_counters: list[_Counters] | None = None
    taints: list[wire.Taint] | None = None
    allow_multiple_allocations: bool = False


class _Pool(wire.Wire):
    name: str = ""
    generation: int = 0


class _Spec(wire.Wire):
    driver: str = ""
    node_name: str = ""
    pool: _Pool = msgspec.field(default_factory=_Pool)
    devices: list[_Device] | None = None
    shared_counters: list[_Counters] | None = None


class ResourceSlice(wire.Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)


@lru_cache(maxsize=1024)
def thousandths(quantity: Quantity) -> int:
    return math.ceil(parse_quantity(str(quantity)) * 1000)


def _counters(sets: list[_Counters] | None) -> Counters:
    return FrozenMap(
        {
            (intern(each.name or each.counter_set), intern(name)): thousandths(amount.value)
            for each in sets or ()
            for name, amount in (each.counters or {}).items()
        }
    )


def _attribute(value: _Attribute) -> Attribute | None:
    if value.version is not None:
        return Version(value.version)
    return intern(value.string) if value.string is not None else value.bool if value.int is None else value.int


def _capacity(amount: _Amount) -> Capacity:
    policy = amount.request_policy or _Policy()
    bounds = policy.valid_range or _Range()
    default, least, most, step = (
        None if each is None else thousandths(each) for each in (policy.default, bounds.min, bounds.max, bounds.step)
    )
    return Capacity(
        thousandths(amount.value), default, least, most, step, tuple(map(thousandths, policy.valid_values or ()))
    )


def _to_device(spec: _Spec, device: _Device) -> SliceDevice:
    def bare(name: str) -> str:
        return intern(name.removeprefix(f"{spec.driver}/"))

    attributes = {bare(name): _attribute(value) for name, value in (device.attributes or {}).items()}
    return SliceDevice(
        DeviceKey(intern(spec.driver), spec.pool.name, intern(device.name)),
        intern(spec.node_name or device.node_name),
        FrozenMap({name: value for name, value in attributes.items() if value is not None}),
        FrozenMap({bare(name): _capacity(amount) for name, amount in (device.capacity or {}).items()}),
        _counters(device.consumes_counters),
        tuple(Taint(taint.key, taint.value, taint.effect) for taint in device.taints or ()),
        device.allow_multiple_allocations,
    )


def _to_slice(drivers: Set[str], item: ResourceSlice) -> Slice | None:
    spec = item.spec
    if spec.driver not in drivers:
        return None
    devices = tuple(_to_device(spec, device) for device in spec.devices or ())
    return Slice(
        item.metadata.name, spec.driver, spec.pool.name, spec.pool.generation, devices, _counters(spec.shared_counters)
    )


def slices(drivers: Set[str], selector: str = "") -> Collection[Slice]:
    return Collection(f"{API}/resourceslices", ResourceSlice, partial(_to_slice, drivers), selector)

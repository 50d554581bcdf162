"""ResourceSlice objects, to the model."""

import math
from collections.abc import Collection as Set
from collections.abc import Mapping
from functools import lru_cache, partial
from sys import intern

import msgspec

from gpuslice.integrations.dra.model import Attribute, Capacity, Counters, Slice, SliceDevice, Version
from gpuslice.kinds import wire
from gpuslice.kinds.kind import Kind, decode
from gpuslice.model.device_key import DeviceKey
from gpuslice.model.frozen import FrozenMap
from gpuslice.model.nodes import Taint
from gpuslice.model.quantity import parse_quantity

API = "resource.k8s.io/v1"

Quantity = str | int | float
_NULL = msgspec.Raw(b"null")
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
    # These two are large, and the same on every node, so each distinct text is converted only once.
    capacity: msgspec.Raw = _NULL
    consumes_counters: msgspec.Raw = _NULL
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
    shared_counters: msgspec.Raw = _NULL


class ResourceSlice(wire.Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)


@lru_cache(maxsize=1024)
def thousandths(quantity: Quantity) -> int:
    return math.ceil(parse_quantity(str(quantity)) * 1000)


@lru_cache(maxsize=4096)
def _counters(encoded: bytes) -> Counters:
    sets: list[_Counters] | None = decode(msgspec.Raw(encoded), list[_Counters] | None)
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


@lru_cache(maxsize=1024)
def _capacities(driver: str, encoded: bytes) -> Mapping[str, Capacity]:
    amounts: dict[str, _Amount] | None = decode(msgspec.Raw(encoded), dict[str, _Amount] | None)
    return FrozenMap({name.removeprefix(f"{driver}/"): _capacity(each) for name, each in (amounts or {}).items()})


def _to_device(spec: _Spec, device: _Device) -> SliceDevice:
    own_domain = f"{spec.driver}/"
    attributes = {
        intern(name.removeprefix(own_domain)): value
        for name, written in (device.attributes or {}).items()
        if (value := _attribute(written)) is not None
    }
    return SliceDevice(
        DeviceKey(intern(spec.driver), spec.pool.name, intern(device.name)),
        intern(spec.node_name or device.node_name),
        FrozenMap(attributes),
        _capacities(spec.driver, bytes(device.capacity)),
        _counters(bytes(device.consumes_counters)),
        tuple(Taint(taint.key, taint.value, taint.effect) for taint in device.taints or ()),
        device.allow_multiple_allocations,
    )


def _to_slice(drivers: Set[str], item: ResourceSlice) -> Slice | None:
    spec = item.spec
    if spec.driver not in drivers:
        return None
    devices = tuple(_to_device(spec, device) for device in spec.devices or ())
    return Slice(
        item.metadata.name,
        spec.driver,
        spec.pool.name,
        spec.pool.generation,
        devices,
        _counters(bytes(spec.shared_counters)),
    )


def slices(drivers: Set[str]) -> Kind[Slice]:
    return Kind("ResourceSlice", "resourceslices", API, ResourceSlice, partial(_to_slice, drivers))

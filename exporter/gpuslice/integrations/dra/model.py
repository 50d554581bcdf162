"""Dynamic Resource Allocation: published devices, their classes, and claims. Quantities are in thousandths."""

from collections.abc import Mapping

from gpuslice.model.device_key import DeviceKey
from gpuslice.model.frozen import EMPTY, frozen
from gpuslice.model.nodes import Taint
from gpuslice.model.pods import Toleration


class Version(str):
    """An attribute that is a semantic version."""

    __slots__ = ()


Attribute = str | int | bool | Version
Counters = Mapping[tuple[str, str], int]
"""By counter set and counter."""


@frozen
class Capacity:
    """How much a device has, and the amounts in which a shareable one gives it out."""

    value: int
    default: int | None = None
    minimum: int | None = None
    maximum: int | None = None
    step: int | None = None
    choices: tuple[int, ...] = ()


@frozen
class SliceDevice:
    key: DeviceKey
    node: str
    attributes: Mapping[str, Attribute] = EMPTY
    """Names in the driver's own domain are bare."""
    capacity: Mapping[str, Capacity] = EMPTY
    consumes: Counters = EMPTY
    taints: tuple[Taint, ...] = ()
    shareable: bool = False

    def text(self, attribute: str) -> str:
        return str(self.attributes.get(attribute, ""))


@frozen
class Slice:
    name: str
    driver: str
    pool: str
    generation: int
    devices: tuple[SliceDevice, ...] = ()
    counters: Counters = EMPTY

    @property
    def key(self) -> str:
        return self.name


@frozen
class DeviceClass:
    name: str
    selectors: tuple[str, ...] = ()
    extended_resource: str = ""

    @property
    def key(self) -> str:
        return self.name


@frozen
class DeviceRequest:
    name: str
    """For an alternative, request/alternative."""
    device_class: str
    selectors: tuple[str, ...] = ()
    count: int | None = 1
    """None asks for all that match."""
    admin: bool = False
    tolerations: tuple[Toleration, ...] = ()
    capacity: Mapping[str, int] = EMPTY


@frozen
class AttributeRule:
    """The devices of these requests, or of all, must agree on an attribute, or must all differ in it."""

    attribute: str
    requests: tuple[str, ...] = ()
    distinct: bool = False


@frozen
class ClaimSpec:
    requests: tuple[tuple[DeviceRequest, ...], ...] = ()
    """Each has its alternatives, in order of preference."""
    rules: tuple[AttributeRule, ...] = ()


@frozen
class Allocation:
    device: DeviceKey
    admin: bool = False
    consumed: Mapping[str, int] | None = None
    """None takes the whole device."""


@frozen
class Claim:
    namespace: str
    name: str
    spec: ClaimSpec = ClaimSpec()
    allocations: tuple[Allocation, ...] | None = None
    node: str = ""
    reserved_for: tuple[str, ...] = ()
    """The pods that it names."""
    for_group: bool = False
    """It is reserved for a PodGroup, whose pods use it without being named."""

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name


@frozen
class ClaimTemplate:
    namespace: str
    name: str
    spec: ClaimSpec = ClaimSpec()

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

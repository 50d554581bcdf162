"""ResourceClaim, ResourceClaimTemplate and DeviceClass objects, to the model."""

from functools import lru_cache

import msgspec

from gpuslice.integrations.dra.model import (
    Allocation,
    AttributeRule,
    Claim,
    ClaimSpec,
    ClaimTemplate,
    DeviceClass,
    DeviceRequest,
)
from gpuslice.integrations.dra.slice_kinds import API, Quantity, thousandths
from gpuslice.kinds import wire
from gpuslice.kinds.kind import Kind
from gpuslice.model.device_key import DeviceKey
from gpuslice.model.frozen import FrozenMap


class _Cel(wire.Wire):
    expression: str


class _Selector(wire.Wire):
    cel: _Cel


class _Capacity(wire.Wire):
    requests: dict[str, Quantity] | None = None


class _Request(wire.Wire):
    device_class_name: str
    name: str = ""
    selectors: list[_Selector] | None = None
    allocation_mode: str = ""
    count: wire.Count = 1
    admin_access: bool = False
    tolerations: list[wire.Toleration] | None = None
    capacity: _Capacity | None = None


class _Choice(wire.Wire):
    name: str = ""
    exactly: _Request | None = None
    first_available: list[_Request] | None = None


class _Constraint(wire.Wire):
    requests: list[str] | None = None
    match_attribute: str = ""
    distinct_attribute: str = ""


class _Devices(wire.Wire):
    requests: list[_Choice] | None = None
    constraints: list[_Constraint] | None = None


class _Spec(wire.Wire):
    devices: _Devices | None = None


class _Result(wire.Wire):
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None
    share_id: str = msgspec.field(default="", name="shareID")
    consumed_capacity: dict[str, Quantity] | None = None


class _Results(wire.Wire):
    results: list[_Result] | None = None


class _Allocation(wire.Wire):
    devices: _Results | None = None
    node_selector: wire.NodeSelector | None = None


class _Consumer(wire.Wire):
    resource: str = ""
    name: str = ""


class _Status(wire.Wire):
    allocation: _Allocation | None = None
    reserved_for: list[_Consumer] | None = None


class ResourceClaim(wire.Object):
    spec: _Spec | None = None
    status: _Status | None = None


class _TemplateSpec(wire.Wire):
    spec: _Spec | None = None


class ResourceClaimTemplate(wire.Object):
    spec: _TemplateSpec | None = None


class _ClassSpec(wire.Wire):
    selectors: list[_Selector] | None = None
    extended_resource_name: str = ""


class _DeviceClass(wire.Object):
    spec: _ClassSpec | None = None


def _expressions(selectors: list[_Selector] | None) -> tuple[str, ...]:
    return tuple(selector.cel.expression for selector in selectors or ())


def _to_request(name: str, request: _Request) -> DeviceRequest:
    capacity = (request.capacity.requests if request.capacity else None) or {}
    return DeviceRequest(
        name,
        request.device_class_name,
        _expressions(request.selectors),
        None if request.allocation_mode == "All" else max(1, request.count),
        request.admin_access,
        wire.to_tolerations(request.tolerations),
        FrozenMap({key: thousandths(amount) for key, amount in capacity.items()}),
    )


def _to_choices(choice: _Choice) -> tuple[DeviceRequest, ...]:
    if choice.exactly:
        return (_to_request(choice.name, choice.exactly),)
    if not choice.first_available:
        raise ValueError(
            f"its request {choice.name} has neither exactly nor firstAvailable, as resource.k8s.io/v1 needs"
        )
    return tuple(_to_request(f"{choice.name}/{each.name}", each) for each in choice.first_available)


def _to_spec(spec: _Spec | None) -> ClaimSpec:
    """Equal specs come back as one object, and are converted only once."""
    return _decode_spec(msgspec.json.encode((spec.devices if spec else None) or _Devices()))


@lru_cache(maxsize=1024)
def _decode_spec(encoded: bytes) -> ClaimSpec:
    devices = msgspec.json.decode(encoded, type=_Devices)
    rules = (
        AttributeRule(
            each.match_attribute or each.distinct_attribute, tuple(each.requests or ()), not each.match_attribute
        )
        for each in devices.constraints or ()
    )
    return ClaimSpec(tuple(map(_to_choices, devices.requests or ())), tuple(rules))


def _to_allocation(result: _Result) -> Allocation:
    consumed = {
        name.removeprefix(f"{result.driver}/"): thousandths(n) for name, n in (result.consumed_capacity or {}).items()
    }
    key = DeviceKey(result.driver, result.pool, result.device)
    return Allocation(key, bool(result.admin_access), FrozenMap(consumed) if consumed or result.share_id else None)


def _to_claim(item: ResourceClaim) -> Claim:
    status = item.status or _Status()
    allocation = status.allocation
    results = (allocation.devices.results if allocation and allocation.devices else None) or ()
    terms = wire.to_terms(allocation.node_selector) if allocation and allocation.node_selector else ()
    return Claim(
        item.metadata.namespace or "default",
        item.metadata.name,
        _to_spec(item.spec),
        tuple(map(_to_allocation, results)) if allocation else None,
        node=next((name for term in terms for field in term.fields for name in field.values), ""),
        reserved_for=tuple(each.name for each in status.reserved_for or () if each.resource == "pods"),
        for_group=any(each.resource == "podgroups" for each in status.reserved_for or ()),
    )


def _to_template(item: ResourceClaimTemplate) -> ClaimTemplate:
    return ClaimTemplate(
        item.metadata.namespace or "default", item.metadata.name, _to_spec(item.spec.spec if item.spec else None)
    )


def _to_class(item: _DeviceClass) -> DeviceClass:
    spec = item.spec or _ClassSpec()
    return DeviceClass(item.metadata.name, _expressions(spec.selectors), spec.extended_resource_name)


CLAIMS = Kind("ResourceClaim", "resourceclaims", API, ResourceClaim, _to_claim)
CLASSES = Kind("DeviceClass", "deviceclasses", API, _DeviceClass, _to_class)
TEMPLATES = Kind(
    "ResourceClaimTemplate",
    "resourceclaimtemplates",
    API,
    ResourceClaimTemplate,
    _to_template,
    needed_by=lambda pod: any(not each.claim for each in pod.claims),
)

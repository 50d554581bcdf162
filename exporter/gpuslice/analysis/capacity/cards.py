"""What a node's cards are doing at one moment, in parts that add up."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from gpuslice.analysis.labels import node_product
from gpuslice.analysis.node.report import NodeReport
from gpuslice.analysis.node.tenants import DeviceReport
from gpuslice.analysis.scheduling.matching import is_available
from gpuslice.analysis.units import NodeUnits
from gpuslice.model.nodes import Node
from gpuslice.model.pods import PodRef
from gpuslice.model.resources import find_mig_profile

if TYPE_CHECKING:  # The node exporter has no use for the scheduling core.
    from gpuslice.analysis.dra.usage import DraUsage

_ROUNDING = 1e-6
_WAYS = {"none": "whole", "mps": "MPS", "": "unknown", "hami": "HAMi", "volcano": "Volcano", "kai": "KAI"}


class CardState(StrEnum):
    HELD = "held"
    UNUSED_CLAIM = "unused_claim"
    FREE = "free"
    UNAVAILABLE = "unavailable"
    NOT_OFFERED = "not_offered"


class Cards(NamedTuple):
    node: str
    resource: str
    product: str
    way: str
    state: CardState
    gpus: float


@dataclass(slots=True)
class Tenant:
    product: str
    way: str
    held: float = 0
    use: float | None = None
    """In cards. None unless each of its devices is measured."""
    shares: bool = False
    """It holds less than the whole of its devices, so it can use more than it holds."""
    devices: list[DeviceReport] = field(default_factory=list)


def _way(resource: str, product: str, sharing: str) -> str:
    return "MIG" if find_mig_profile(resource) or find_mig_profile(product) else _WAYS.get(sharing, sharing)


def tenants_of(report: NodeReport) -> dict[PodRef, Tenant]:
    tenants: dict[PodRef, Tenant] = {}
    for (pod, resource), gpus in report.held_gpus.items():
        own = report.resources.get(resource)
        product, sharing = (own.product, own.sharing) if own else ("", "")
        tenants.setdefault(pod, Tenant(product, _way(resource, product, sharing))).held += gpus
    products = {each.device.uuid: each.device.product for each in report.devices}
    for each in report.devices:
        for holding in each.holdings:
            # A DRA driver's name stands as the resource of a claimed device, and has no slash.
            if "/" not in holding.resource and each.card_share is not None:
                product = products.get(each.device.mig.parent_uuid, "") if each.device.mig else each.device.product
                tenants.setdefault(holding.pod, Tenant(product, "DRA")).held += holding.units * each.card_share
        for pod in each.tenants or ():
            if pod in tenants:
                tenants[pod].devices.append(each)
    for pod, tenant in tenants.items():
        uses = [_use(pod, device) for device in tenant.devices]
        if uses and None not in uses:
            tenant.use = sum(use or 0 for use in uses)
        tenant.shares = tenant.held + _ROUNDING < sum(device.card_share or 0 for device in tenant.devices)
    return tenants


def _use(pod: PodRef, device: DeviceReport) -> float | None:
    """Where the driver has no figure for the pod, as under MPS, the tenants share the device's evenly."""
    utilization = next((load.utilization for load in device.usage.loads if load.pod == pod), None)
    readings = device.device.readings
    if utilization is None and readings.utilization is not None and device.tenants:
        engines = readings.utilization, readings.encoder_utilization or 0, readings.decoder_utilization or 0
        utilization = max(engines) / len(device.tenants)
    return None if utilization is None or device.card_share is None else utilization * device.card_share


def plugin_cards(report: NodeReport) -> Iterator[Cards]:
    """The cards behind a device plugin's units, and those that nothing offers."""
    snapshot = report.snapshot
    if snapshot.objects is None:
        return
    node, held = snapshot.objects.node, defaultdict[str, float](float)
    for (_, resource), gpus in report.held_gpus.items():
        held[resource] += gpus
    rows, sized = [], True
    for row in report.usage.nodes:
        own = report.resources[row.resource]
        if own.gpus_per_unit is None:
            sized = False
            continue
        way = _way(row.resource, own.product, own.sharing)
        for state, gpus in _states(node, row, own.gpus_per_unit, held[row.resource]).items():
            rows.append(Cards(node.name, row.resource, own.product, way, state, gpus))
    yield from rows
    if sized and not snapshot.slices and not (snapshot.kubelet and snapshot.kubelet.claimed):
        cards = [each.device for each in report.devices if not (each.device.mig or each.device.unresolved)]
        product = rows[0].product if rows else node_product(node.labels) or (cards[0].product if cards else "")
        way = "MIG" if any(card.layout for card in cards) else rows[0].way if rows else "unknown"
        yield from _not_offered(node, product, way, len(cards), sum(row.gpus for row in rows))


def claim_cards(node: Node, counted: "DraUsage") -> Iterator[Cards]:
    """The cards that DRA drivers publish for the node."""
    for row in counted.usage.nodes:
        groups = counted.units.get((row.node, row.resource))
        size = counted.gpus_per_unit(row.node, row.resource) if groups else None
        if not groups or size is None:
            continue
        product = groups[0][0].text("productName")
        by_pods = sum(gpus for (_, resource), gpus in counted.held_gpus.items() if resource == row.resource)
        unused = size * sum(units for (*_, resource), units in counted.unused().items() if resource == row.resource)
        states = _states(node, row, size, by_pods + unused) | {CardState.HELD: by_pods, CardState.UNUSED_CLAIM: unused}
        yield from (Cards(node.name, row.resource, product, "DRA", state, gpus) for state, gpus in states.items())
        yield from _not_offered(node, product, "DRA", 0, sum(states.values()))


def _states(node: Node, row: NodeUnits, unit_size: float, held: float) -> dict[CardState, float]:
    spare = max(0.0, row.advertised * unit_size - held)
    unhealthy = max(0, row.advertised - max(row.allocatable, row.held)) * unit_size
    unavailable = min(spare, unhealthy) if is_available(node) else spare
    return {CardState.HELD: held, CardState.FREE: spare - unavailable, CardState.UNAVAILABLE: unavailable}


def _not_offered(node: Node, product: str, way: str, cards: int, offered: float) -> Iterator[Cards]:
    """Cards come whole, so what the units leave of the last one counts even where the driver is not read."""
    rest = max(cards, math.ceil(offered - _ROUNDING)) - offered
    if rest > _ROUNDING:
        yield Cards(node.name, "", product, way, CardState.NOT_OFFERED, rest)

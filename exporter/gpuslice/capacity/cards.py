"""What a node's cards are doing at one moment, in parts that add up."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from gpuslice.cluster.fractions import FractionSystem
from gpuslice.cluster.labels import node_product
from gpuslice.cluster.ledger import ROUNDING, CardState, Ledger
from gpuslice.cluster.supplies import ClaimedUnits
from gpuslice.integrations import INTEGRATIONS
from gpuslice.model.pods import PodRef
from gpuslice.model.resources import find_mig_profile
from gpuslice.node.claimed import ClaimedCards
from gpuslice.node.report import NodeReport
from gpuslice.node.tenants import DeviceReport

_WAYS = {"none": "whole", "mps": "MPS", "": "unknown"}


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


@lru_cache(maxsize=64)
def _way(resource: str, product: str, sharing: str) -> str:
    if find_mig_profile(resource) or find_mig_profile(product):
        return "MIG"
    titles = {system.name: system.title for system in INTEGRATIONS.every(FractionSystem)}
    return (_WAYS | titles).get(sharing, sharing)


def tenants_of(report: NodeReport) -> dict[PodRef, Tenant]:
    tenants: dict[PodRef, Tenant] = {}
    for (pod, resource), gpus in report.held_gpus.items():
        own = report.resources.get(resource)
        product, sharing = (own.product, own.sharing) if own else ("", "")
        tenants.setdefault(pod, Tenant(product, _way(resource, product, sharing))).held += gpus
    for pod, (product, claimed) in _claimed(report).items():
        if claimed is not None:
            tenants.setdefault(pod, Tenant(product, "DRA")).held += claimed
    for each in report.devices:
        for pod in each.tenants or ():
            if pod in tenants:
                tenants[pod].devices.append(each)
    for pod, tenant in tenants.items():
        uses = [_use(pod, device) for device in tenant.devices]
        if uses and None not in uses:
            tenant.use = sum(use or 0 for use in uses)
        tenant.shares = tenant.held + ROUNDING < sum(device.card_share or 0 for device in tenant.devices)
    return tenants


def _claimed(report: NodeReport) -> Mapping[PodRef, ClaimedCards]:
    """With no slices to size them, the pods on a claimed device share it evenly."""
    if report.claimed:
        return report.claimed
    found: dict[PodRef, ClaimedCards] = {}
    products = {each.device.uuid: each.device.product for each in report.devices}
    for each in report.devices:
        for holding in each.holdings:
            # A DRA driver's name stands as the resource of a claimed device, and has no slash.
            if "/" not in holding.resource and each.card_share is not None:
                product = products.get(each.device.mig.parent_uuid, "") if each.device.mig else each.device.product
                product, gpus = found.get(holding.pod) or (product, 0)
                found[holding.pod] = ClaimedCards(product, (gpus or 0) + holding.units * each.card_share)
    return found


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
    snapshot, ledger = report.snapshot, report.ledger
    if snapshot.objects is None or ledger is None:
        return
    rows = []
    for resource, states in ledger.states.items():
        own = report.resources[resource]
        way = _way(resource, own.product, own.sharing)
        rows += [Cards(ledger.node, resource, own.product, way, state, gpus) for state, gpus in states.items()]
    yield from rows
    # Where there are DRA devices, the cluster exporter completes the cards.
    if not snapshot.slices and not (snapshot.kubelet and snapshot.kubelet.claimed):
        cards = [each.device for each in report.devices if not (each.device.mig or each.device.unresolved)]
        labelled = node_product(snapshot.objects.node.labels)
        product = rows[0].product if rows else labelled or (cards[0].product if cards else "")
        way = "MIG" if any(card.layout for card in cards) else rows[0].way if rows else "unknown"
        yield from _not_offered(ledger, product, way)


def claim_cards(counted: ClaimedUnits, ledger: Ledger) -> Iterator[Cards]:
    """The cards that DRA drivers publish for the node, and those that nothing offers."""
    for supply in counted.supplies:
        states = {CardState.UNUSED_CLAIM: 0.0, **ledger.states[supply.resource]}
        yield from (Cards(ledger.node, supply.resource, supply.product, "DRA", *each) for each in states.items())
    if counted.supplies:
        yield from _not_offered(ledger, counted.supplies[0].product, "DRA")


def _not_offered(ledger: Ledger, product: str, way: str) -> Iterator[Cards]:
    if ledger.not_offered and ledger.not_offered > ROUNDING:
        yield Cards(ledger.node, "", product, way, CardState.NOT_OFFERED, ledger.not_offered)

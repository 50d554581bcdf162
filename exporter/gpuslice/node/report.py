"""Joins the API server, the kubelet and the driver into one report on a node."""

from collections.abc import Mapping
from dataclasses import replace

from gpuslice.cluster.fractions import NodeCards, cards_of
from gpuslice.cluster.labels import read_labels
from gpuslice.cluster.ledger import Ledger
from gpuslice.cluster.leftovers import left_over
from gpuslice.cluster.refusals import is_own_fault
from gpuslice.cluster.supplies import Seen, ledger_of
from gpuslice.cluster.unit_sizes import counted_replicas
from gpuslice.cluster.units import Usage, count_usage
from gpuslice.integrations.dra.inventory import count_cards, take_inventory, units_of
from gpuslice.model.devices import Device
from gpuslice.model.frozen import EMPTY, frozen
from gpuslice.model.pods import Pod, PodRef
from gpuslice.model.resources import SHARED_SUFFIX, GpuResources
from gpuslice.node.claimed import ClaimedCards, claimed_cards, parts_of, with_claimed
from gpuslice.node.devices import merge_devices
from gpuslice.node.holdings import Holdings, base_ids, find_holdings
from gpuslice.node.ids import resolve_all
from gpuslice.node.mig import count_hidden, withdraw_layouts
from gpuslice.node.placed import offered_by, placed_holds, unit_sizes
from gpuslice.node.processes import PodsByRuntimeId, attribute
from gpuslice.node.promises import card_ids, promised, with_promises
from gpuslice.node.sharing import ResourceSharing, card_share, describe_sharing, runs_mps
from gpuslice.node.snapshot import REJECTION_WINDOW, NodeObjects, NodeSnapshot
from gpuslice.node.tenants import DeviceReport, DeviceUnits, uncarved_slices


@frozen
class NodeReport:
    snapshot: NodeSnapshot
    usage: Usage
    resources: Mapping[str, ResourceSharing]
    devices: tuple[DeviceReport, ...]
    ledger: Ledger | None
    """For the units of device plugins. None without the API server."""
    rejections: int | None
    hidden_mig_devices: int | None = None
    misfits: tuple[Pod, ...] = ()
    """The pods among those rejections that no node of this kind would admit."""
    unknown_cards: str = ""
    """Why what is free of each shared card cannot be told."""
    free_is_known: bool = True
    """Of all the cards together."""
    claimed: Mapping[PodRef, ClaimedCards] = EMPTY

    @property
    def held_gpus(self) -> Mapping[tuple[PodRef, str], float]:
        return self.ledger.pods if self.ledger else EMPTY


def analyse_node(snapshot: NodeSnapshot, resources: GpuResources) -> NodeReport:
    objects, nvml = snapshot.objects, snapshot.nvml
    listed = merge_devices(nvml, snapshot.cuda, snapshot.host)
    inventory = take_inventory(snapshot.slices)
    parts = parts_of(snapshot, inventory)
    kubelet = with_claimed(snapshot, inventory, parts, listed)
    cards = cards_of(objects.node, objects.pods, resources) if objects else None
    ids = card_ids(cards, objects.pods, kubelet) if cards and objects else {}
    if cards and snapshot.kubelet:
        kubelet = with_promises(kubelet, cards, ids)
    devices, uuids = resolve_all(base_ids(kubelet), listed, nvml.vanished if nvml else ())
    unfinished = {pod.ref for pod in objects.pods if not pod.finished} if objects else None
    stand_ins = {pod.ref for pod in (objects.pods if objects else ()) if pod.is_placeholder or pod.is_reservation}
    shared = resources.drivers | {cards.resource} if cards and not cards.system.has_slots else resources.drivers
    holdings = find_holdings(kubelet, uuids, unfinished, shared, stand_ins)
    hidden = count_hidden(devices, holdings.present(resources.drivers))
    if hidden:
        devices = withdraw_layouts(devices)
    physical = sum(not (device.mig or device.unresolved) for device in devices) or None
    usage = Usage()
    if objects:
        usage = count_usage(objects.node, objects.pods, resources, left_over(objects.node, physical))
    sharing = _share(snapshot, usage, holdings, {device.uuid: device for device in devices})
    sources, ledger = offered_by(usage, holdings, sharing), None
    if objects:
        sizes = unit_sizes(usage, holdings, sharing, physical)
        published = count_cards(inventory, units_of(inventory.devices.values()))
        seen = Seen(physical, sizes, placed_holds(holdings, sources), published)
        ledger = ledger_of(objects.node, usage, cards, None, seen)
    recent = snapshot.now - REJECTION_WINDOW
    report = NodeReport(
        snapshot,
        usage,
        {name: own for name, own in sharing.items() if name not in resources.drivers},  # `cluster` has those.
        _report_devices(snapshot, usage, holdings, sharing, sources, devices),
        ledger,
        rejections=sum(at > recent for at in objects.rejections)
        if objects and (usage.nodes or snapshot.slices)
        else None,
        hidden_mig_devices=hidden,
        misfits=_misfits(objects, recent, resources) if objects else (),
        claimed=claimed_cards(parts, inventory),
    )
    return (
        _with_fractions(report, cards, {uuids.get(name, name): at for at, name in ids.items()}, resources)
        if cards
        else report
    )


def _with_fractions(
    report: NodeReport, cards: NodeCards, positions: Mapping[str, int], resources: GpuResources
) -> NodeReport:
    """`positions` has each shared card's, by its UUID."""
    pods = {pod.ref: pod for pod in report.snapshot.objects.pods} if report.snapshot.objects else {}
    devices = []
    for each in report.devices:
        at = positions.get(each.device.uuid)
        if at is not None or (cards.problem and cards.system.has_slots):
            promises = () if at is None else tuple(promised(cards, at, each.device, pods, resources))
            each = replace(each, promises=promises, promises_are_whole=not cards.problem)
        if cards.problem:
            each = replace(each, units=tuple(replace(units, free=None) for units in each.units))
        devices.append(each)
    sharing = dict(report.resources)
    if own := sharing.get(cards.resource):
        own = replace(own, sharing=cards.system.name, product=own.product or next((c.label for c in cards.cards), ""))
        if cards.system.has_slots:
            slots = sum(card.slots for card in cards.cards)
            replicas = max((card.slots for card in cards.cards), default=None)
            own = replace(
                own, replicas=replicas, gpus_per_unit=len(cards.cards) / slots if slots else None, label_mismatch=None
            )
        sharing[cards.resource] = own
    return replace(
        report, devices=tuple(devices), resources=sharing, unknown_cards=cards.problem, free_is_known=cards.sum_is_known
    )


def _misfits(objects: NodeObjects, since: float, resources: GpuResources) -> tuple[Pod, ...]:
    recent = (pod for pod in objects.refused if pod.refusal and (pod.refusal.at or 0) > since)
    return tuple(pod for pod in recent if is_own_fault(pod, objects.node, resources))


def _share(
    snapshot: NodeSnapshot, usage: Usage, holdings: Holdings, devices: Mapping[str, Device]
) -> dict[str, ResourceSharing]:
    node = snapshot.objects.node if snapshot.objects else None
    rows = {row.resource: row for row in usage.nodes}
    offered = {name: int(row.offered) for name, row in rows.items()}
    sharing = {}
    for resource in sorted(rows.keys() | holdings.ids.keys()):
        labelled = read_labels(node.labels if node else {}, resource)
        if offered.get(resource + SHARED_SUFFIX):
            # The labels describe the cards that were renamed. Those that kept the plain name are whole.
            labelled = replace(labelled, replicas=1, sharing="none")
        ids, counted = holdings.ids.get(resource, {}), counted_replicas(node, resource) if node else None
        own = describe_sharing(resource, offered.get(resource), ids, labelled, devices, snapshot.host, counted)
        if resource in rows and rows[resource].left_over:
            own = replace(own, replicas=None, gpus_per_unit=0)
        sharing[resource] = own
    return sharing


def _report_devices(
    snapshot: NodeSnapshot,
    usage: Usage,
    holdings: Holdings,
    sharing: Mapping[str, ResourceSharing],
    sources: Mapping[str, ResourceSharing],
    devices: list[Device],
) -> tuple[DeviceReport, ...]:
    pods = PodsByRuntimeId(snapshot.objects.pods) if snapshot.objects else None
    node_free = {row.resource: int(row.free) for row in usage.nodes}
    knows_health = snapshot.kubelet is not None and snapshot.kubelet.allocatable is not None
    # A holder that the kubelet has not listed yet, or that holds an id we cannot place, may hold any device.
    placed = {holding.pod for own in holdings.by_device.values() for holding in own}
    unplaced = {row.pod.ref for row in usage.pods}
    unplaced |= {pod.ref for pod in (snapshot.objects.pods if snapshot.objects else ()) if pod.claims or pod.promise}
    unplaced -= placed
    unplaced |= {h.pod for device in devices if device.unresolved for h in holdings.by_device.get(device.uuid, ())}

    reports, by_uuid = [], {device.uuid: device for device in devices}
    for device in devices:
        units = []
        for resource, by_device in sorted(holdings.ids.items()):
            if ids := by_device.get(device.uuid):
                # The kubelet hides the ids of init containers, so it can show more free than the node has.
                free = min(len(ids.healthy - ids.held), node_free.get(resource, len(ids.healthy)))
                health = (len(ids.healthy), free) if knows_health else (None, None)
                replicas = sources.get(device.uuid, sharing[resource]).device_replicas.get(device.uuid, 1)
                units.append(DeviceUnits(resource, replicas, health[0], len(ids.held), health[1]))
        own = holdings.by_device.get(device.uuid, ())
        tenants = tuple(sorted({holding.pod for holding in own}))
        shared_as = [sharing[row.resource] for row in units] if holdings.ids else sharing.values()
        mps = runs_mps(device, snapshot.host) or any(resource.sharing == "mps" for resource in shared_as)
        use = attribute(device, tenants, pods, snapshot.probe_pids, snapshot.host.sees_host_processes, mps)
        strangers = [load.pod for load in use.loads if not load.excused and load.pod not in tenants]
        reports.append(
            DeviceReport(
                device,
                tuple(units),
                own,
                tenants if snapshot.kubelet else None,
                use,
                trespassers=tuple(pod for pod in strangers if snapshot.kubelet and pod not in unplaced),
                mps=mps,
                uncarved_slices=uncarved_slices(device, devices),
                card_share=card_share(device, by_uuid),
            )
        )
    return tuple(reports)

"""A node's ledger, from what the API server says of it and, on the node, from its device ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gpuslice.cluster.fractions import NodeCards
from gpuslice.cluster.labels import read_labels
from gpuslice.cluster.ledger import ROUNDING, Holding, Ledger, Supply, balance
from gpuslice.cluster.leftovers import is_nvidias, labelled_cards, successor
from gpuslice.cluster.unit_sizes import labelled_gpus_per_unit, way_of_sharing
from gpuslice.cluster.units import NodeUnits, Usage
from gpuslice.model.frozen import frozen
from gpuslice.model.nodes import Node
from gpuslice.model.pods import PodRef
from gpuslice.model.resources import MIG_PREFIX, NVIDIA_DRIVER


@frozen
class Seen:
    """What a node's own exporter knows better than its labels."""

    cards: int | None
    sizes: Mapping[str, float | None]
    """The cards in one unit, by resource."""
    placed: Mapping[tuple[PodRef, str], Sequence[Holding]]
    """By pod and resource, a hold for each unit whose device is known."""
    published: int
    """The cards that DRA drivers publish."""


@dataclass(frozen=True, eq=False)
class ClaimedUnits:
    """What one node has that no device plugin hands out."""

    usage: Usage
    supplies: tuple[Supply, ...]
    holds: tuple[Holding, ...]
    cards: int
    """Those that its devices lie on."""
    unused: Mapping[tuple[str, str, str, str], float]
    """The units of claims that no pod uses, by node, namespace, claim and resource."""


def ledger_of(
    node: Node, usage: Usage, fractions: NodeCards | None, claimed: ClaimedUnits | None, seen: Seen | None = None
) -> Ledger:
    """`usage` has the node's units from device plugins, and their holders."""
    cards = (seen and seen.cards) or labelled_cards(node)
    sizes = seen.sizes if seen else _unit_sizes(node, usage.nodes, cards)
    published = seen.published if seen else claimed.cards if claimed else 0
    sources = _sources_of(node, usage.nodes)
    supplies = []
    holds: list[Holding] = []
    for row in usage.nodes:
        source = sources[row.resource]
        product, sharing = read_labels(node.labels, row.resource).product, way_of_sharing(node, source or row.resource)
        if fractions and fractions.resource == row.resource:
            supplies.append(_fraction_supply(row, fractions, product, sizes[row.resource]))
            holds += _fraction_holds(fractions)
            continue
        size = sizes[source or row.resource]
        supply = _unit_supply(row, product, sharing, size, _free_units(row, usage.nodes, sources))
        if source is None and (row.left_over or _is_replaced(row.resource, usage.nodes)):
            size = 0
        own: list[Holding] = []
        for holder in [each for each in usage.pods if each.resource == row.resource]:
            placed = seen.placed.get((holder.pod.ref, row.resource), ())[: int(holder.held)] if seen else ()
            own += placed
            if rest := holder.held - len(placed):
                own.append(Holding(holder.pod.ref, row.resource, size and size * rest, source))
        if _is_also_published(row, published, cards):
            supply = supply._replace(gpus=0, on_offer=0)
            own = [replace(hold, source=NVIDIA_DRIVER) for hold in own]
        supplies.append(supply)
        holds += own
    if claimed:
        supplies += claimed.supplies
        holds += claimed.holds
    return balance(node, supplies, holds, max(cards or 0, published) or None)


def _is_also_published(row: NodeUnits, published: int, cards: int | None) -> bool:
    """On the way from the device plugin to DRA, both can offer the same cards. They count once, as the driver's."""
    return bool(published) and is_nvidias(row.resource) and (published >= cards if cards else not row.allocatable)


def _sources_of(node: Node, rows: Sequence[NodeUnits]) -> dict[str, str | None]:
    """For each resource, the one that offers its devices today."""
    retired = [row.resource for row in rows if not row.offered]
    return {row.resource: row.resource if row.offered else successor(node, row.resource, retired) for row in rows}


def _is_replaced(resource: str, rows: Sequence[NodeUnits]) -> bool:
    """For one with no successor: the plugin has moved on to other devices, so those of this resource were destroyed."""
    return is_nvidias(resource) and any(row.offered and is_nvidias(row.resource) for row in rows)


def _free_units(row: NodeUnits, rows: Sequence[NodeUnits], sources: dict[str, str | None]) -> float:
    """The scheduler does not see that pods hold the same devices under an earlier name, but those are not free."""
    inherited = sum(other.held for other in rows if other is not row and sources[other.resource] == row.resource)
    return max(0, row.free - inherited)


def _unit_supply(row: NodeUnits, product: str, sharing: str, size: float | None, free: float) -> Supply:
    gpus = size and size * row.offered if row.offered else 0
    return Supply(row.resource, product, sharing, gpus, free * (size or 0))


def _fraction_supply(row: NodeUnits, fractions: NodeCards, product: str, size: float | None) -> Supply:
    """Whether the units are slots or cards, it is the cards' memory that is held or free."""
    gpus = len(fractions.cards) or None if fractions.system.has_slots else size and size * row.offered
    placed = [used.memory / card.memory for card, used in zip(fractions.cards, fractions.used, strict=True)]
    held = sum(placed) + sum(fractions.unplaced.values())
    unhealthy = (gpus or 0) * row.unhealthy / (row.advertised or 1)
    on_offer = max(0, (gpus or 0) - held - unhealthy) if fractions.sum_is_known else 0
    product = product or next((card.label for card in fractions.cards), "")
    return Supply(row.resource, product, fractions.system.name, gpus, on_offer)


def _fraction_holds(fractions: NodeCards) -> Iterator[Holding]:
    resource = fractions.resource
    yield from (Holding(pod, resource, gpus, resource) for pod, gpus in fractions.unplaced.items())
    for pod, uses in fractions.holders.items():
        if not uses:
            yield Holding(pod, resource, 0, resource)
        for at, use in uses.items():
            yield Holding(pod, resource, use.memory / fractions.cards[at].memory, resource, f"card {at}", 1)


def _unit_sizes(node: Node, rows: Sequence[NodeUnits], cards: int | None) -> dict[str, float | None]:
    sizes = {row.resource: labelled_gpus_per_unit(node, row.resource) for row in rows}
    # Labels that make more cards than the node has are those of an earlier MIG layout.
    is_carved = any(row.offered and row.resource.startswith(MIG_PREFIX) for row in rows)
    return within_cards(sizes, rows, cards) if is_carved else sizes


def within_cards(
    sizes: dict[str, float | None], rows: Sequence[NodeUnits], cards: int | None
) -> dict[str, float | None]:
    """The sizes of units, which are unknown if they would make more cards than there are."""
    own = [row for row in rows if is_nvidias(row.resource)]
    if cards and sum(row.offered * (sizes[row.resource] or 0) for row in own) > cards + ROUNDING:
        return sizes | dict.fromkeys(row.resource for row in own)
    return sizes

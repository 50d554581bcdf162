"""What fits in each pool, and how much of what is free there its own demand cannot use."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuslice.causes.pending import PendingPod
from gpuslice.cluster.device_sources import claimed_on
from gpuslice.cluster.fractions import NodeCards
from gpuslice.cluster.node_cards import node_cards
from gpuslice.cluster.node_sets import Levels, NodeSet, union
from gpuslice.cluster.pools import Member, Pool, member
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.units import effective_request, gpu_request, node_units
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod
from gpuslice.overview.memory_fragmentation import memory_fragmentation
from gpuslice.overview.shapes import Rooms, Size, by_units, usable_units

STANDARD_SIZES = (1, 2, 4, 8)
_SIZES_BEYOND_ANY_NODE = 2
"""Pods can ask for any number of those, and all have the same answer."""


@dataclass(slots=True)
class Fragmentation:
    """One pool's."""

    pool: Pool
    fits: dict[int, int] = field(default_factory=dict)
    """How many pods of each size fit, by units alone."""
    ratio: float = 0.0
    unpromised: float | None = None
    """Where its units are slots on shared cards: the cards' free memory, in cards."""


class _Place(NamedTuple):
    """One node's room for one resource, and the shapes of the pods that hold it there."""

    member: Member
    room: Size
    running: tuple[Size, ...]
    cards: NodeCards | None = None


def members_of(state: ClusterState, label: str | None) -> Iterator[Member]:
    return (place.member for places in _places(state, label) for place in places)


def fragmentation_of(
    state: ClusterState, pools: Sequence[Pool], pending_pods: Sequence[PendingPod], label: str | None
) -> list[Fragmentation]:
    """For each of the pools that has nodes."""
    by_resource: dict[str, dict[int, _Place]] = defaultdict(dict)
    for position, places in enumerate(_places(state, label)):
        for place in places:
            by_resource[place.member.units.resource][position] = place
    found: list[Fragmentation] = []
    for resource, on_nodes in by_resource.items():
        own = [pool for pool in pools if pool.nodes and pool.resource == resource]
        found += _measure(state, own, on_nodes, _waiting(state, resource, pending_pods))
    return sorted(found, key=lambda each: (each.pool.name, each.pool.resource))


def _places(state: ClusterState, label: str | None) -> list[list[_Place]]:
    return state.per_node(("pools", label), lambda node: _places_on(state, node, label))


def _shape(pod: Pod, units: int) -> Size:
    request = effective_request(pod.spec)
    return Size(units, request.get("cpu", 0), request.get("memory", 0))


def _places_on(state: ClusterState, node: Node, label: str | None) -> list[_Place]:
    rows = node_units(node, state.pods.requested(node.name), state.resources)
    running = defaultdict(list)
    for pod in state.pods.on_node[node.name] if rows else ():
        for resource, units in gpu_request(pod.spec, state.resources).items():
            running[resource].append(_shape(pod, units))
    claimed = claimed_on(state, node)
    for holder in claimed.usage.pods if claimed else ():
        # A share of a claimed device is no size that whole units could be stranded for.
        if holder.held == int(holder.held) > 0:
            running[holder.resource].append(_shape(holder.pod, int(holder.held)))
    places = []
    for row in (*rows, *(claimed.usage.nodes if claimed else ())):
        cards = node_cards(state, node)
        cards = cards if cards and cards.resource == row.resource else None
        own = member(node, row, label, free_is_known=not cards or cards.sum_is_known)
        room = Size(int(own.free), max(0, state.room(node, "cpu")), max(0, state.room(node, "memory")))
        place = _Place(own, room, tuple(running[row.resource]))
        places.append(_by_cards(place, cards) if cards else place)
    return places


def _by_cards(place: _Place, cards: NodeCards) -> _Place:
    """A pod of whole units needs empty cards, however many slots are free."""
    if not cards.sum_is_known or not cards.system.has_slots:
        return place
    empty = sum(card.healthy and not used.slots for card, used in zip(cards.cards, cards.used, strict=True))
    empty = max(0, empty - math.ceil(sum(cards.unplaced.values())))
    return place._replace(room=place.room._replace(units=min(empty, place.room.units)), running=(), cards=cards)


def _waiting(state: ClusterState, resource: str, pending_pods: Iterable[PendingPod]) -> dict[NodeSet, Counter[Size]]:
    """The shapes of the pods that wait for this resource, by their eligible nodes."""
    found: dict[NodeSet, list[Size]] = defaultdict(list)
    for pending_pod in pending_pods:
        asked = pending_pod.diagnosis
        if not asked.units or not asked.whole_units:
            continue
        if asked.resource == resource:
            found[asked.eligible].append(_shape(pending_pod.pod, asked.units))
        elif resource in state.resources.drivers and asked.resource in state.resources:
            # Where a node does not advertise what the pod asks for, a device class serves it.
            served = asked.eligible & ~state.advertised(asked.resource).at_least(1)
            found[served].append(_shape(pending_pod.pod, asked.units))
    return {nodes: Counter(shapes) for nodes, shapes in found.items()}


def _measure(
    state: ClusterState, pools: list[Pool], places: dict[int, _Place], waiting: dict[NodeSet, Counter[Size]]
) -> Iterator[Fragmentation]:
    own: dict[str, list[_Place]] = defaultdict(list)
    for place in places.values():
        own[place.member.pool].append(place)

    # A waiting pod is demand in every pool where it has an eligible node. There can be a pool for each node, so that
    # is added up for all nodes at once, and each pool then reads its own.
    rooms, everywhere = Rooms({position: each.room for position, each in places.items()}), state.nodes.all
    waiting_pods, usable_on = Levels.of_groups(everywhere), defaultdict[NodeSet, int](int)
    asked_sizes: dict[int, NodeSet] = defaultdict(int)
    alone = union(pool.nodes for pool in pools if pool.nodes.bit_count() == 1)
    larger = [pool.nodes for pool in pools if pool.nodes.bit_count() > 1]
    for eligible, asking in waiting.items():
        reach = eligible & alone | union(nodes for nodes in larger if nodes & eligible)
        waiting_pods.add(reach, asking.total())
        for shape, pods in asking.items():
            asked_sizes[shape.units] |= reach
            for nodes in rooms.copies(shape, reach):
                usable_on[nodes] += shape.units * pods
    usable_by_waiting = Levels.of_groups(everywhere, ((units, nodes) for nodes, units in usable_on.items()))

    for pool in pools:
        found, its = Fragmentation(pool), own[pool.name]
        demand = by_units([shape for each in its for shape in each.running])
        free_rooms = [each.room for each in its if each.room.units]
        asked = [size for size, reach in asked_sizes.items() if reach & pool.nodes]
        found.fits = _fits(free_rooms, {*STANDARD_SIZES, *_worth_showing(asked, its), *demand})
        if shared := [each.cards for each in its if each.cards]:
            on_offer = [(each.cards, each.room) for each in its if each.cards and each.member.free]
            found.unpromised, found.ratio = memory_fragmentation(shared, on_offer, state.of(Pod))
        elif pool.free and (pods := sum(map(len, demand.values())) + waiting_pods.of(pool.nodes)):
            usable = usable_units(demand, free_rooms) + usable_by_waiting.total(pool.nodes)
            found.ratio = (pods * pool.free - usable) / pool.free / pods
        yield found


def _worth_showing(sizes: list[int], places: Iterable[_Place]) -> list[int]:
    ranked, largest = sorted(sizes), max([each.member.units.advertised for each in places])
    return ranked[: bisect_right(ranked, largest) + _SIZES_BEYOND_ANY_NODE]


def _fits(rooms: Iterable[Size], sizes: Iterable[int]) -> dict[int, int]:
    fits = dict.fromkeys(sorted(sizes), 0)
    for units, nodes in Counter([room.units for room in rooms]).items():
        for size in fits:
            fits[size] += units // size * nodes
    return fits

"""Pools of nodes: what fits in each, and how much of what is free its own demand cannot use."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from gpuslice.analysis.dra.usage import DraUsage, count_node
from gpuslice.analysis.fractions.cards import NodeCards
from gpuslice.analysis.fractions.pools import memory_fragmentation
from gpuslice.analysis.labels import node_product
from gpuslice.analysis.scheduling.allocators.fractions import node_cards
from gpuslice.analysis.scheduling.matching import is_available
from gpuslice.analysis.scheduling.node_sets import Levels, NodeSet, union
from gpuslice.analysis.scheduling.pending import Blocker
from gpuslice.analysis.scheduling.shapes import Rooms, Shape, usable_units
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.analysis.units import NodeUnits, effective_request, gpu_request
from gpuslice.model.fractions import System
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod

STANDARD_SIZES = (1, 2, 4, 8)


@dataclass(slots=True)
class Pool:
    name: str
    resource: str
    advertised: float = 0
    held: float = 0
    free: float = 0
    unavailable: float = 0
    """Neither held nor free: unhealthy, or on a node that is cordoned or not Ready."""
    free_by_node: dict[str, float] = field(default_factory=dict)
    fits: dict[int, int] = field(default_factory=dict)
    """How many pods of each size fit, by units alone."""
    fragmentation: float = 0.0
    nodes: NodeSet = 0
    unpromised: float | None = None
    """Where its units are slots on shared cards: the cards' free memory, in cards."""


class Demand(NamedTuple):
    """What one pending pod asks for."""

    resource: str
    units: int
    eligible: NodeSet
    selector: Mapping[str, str]


class _Member(NamedTuple):
    """What one node adds to the pool of one resource."""

    pool: str
    row: NodeUnits
    free: float
    room: Shape
    running: tuple[Shape, ...]
    cards: NodeCards | None = None


def pool_name(node: Node, label: str | None) -> str:
    if label:
        return node.labels.get(label) or "default"
    registered = (card.label for card in node.register.cards) if node.register else iter(())
    return node_product(node.labels) or next(registered, "") or "default"


def build_pools(state: ClusterState, blockers: Sequence[Blocker], label: str | None) -> list[Pool]:
    by_resource: dict[str, dict[int, _Member]] = defaultdict(dict)
    for position, members in enumerate(state.per_node(("pools", label), lambda node: _members(state, node, label))):
        for member in members:
            by_resource[member.row.resource][position] = member
    pools = []
    for resource, on_nodes in by_resource.items():
        pools += _pools_of(state, resource, on_nodes, _waiting(state, resource, blockers))
    return sorted(pools, key=lambda pool: (pool.name, pool.resource))


def unmet_demand(pools: Sequence[Pool], demands: Iterable[Demand], label: str | None) -> dict[tuple[str, str], float]:
    """Each pod counts once: in the pool where most of its eligible nodes are, or else in the one that it selects."""
    unmet: dict[tuple[str, str], float] = {(pool.name, pool.resource): 0 for pool in pools}
    homes: dict[tuple[str, NodeSet], Pool | None] = {}
    alone = {pool.nodes: pool for pool in reversed(pools) if pool.nodes.bit_count() == 1}
    larger, all_alone = [pool for pool in pools if pool.nodes.bit_count() > 1], union(alone)

    def home(resource: str, eligible: NodeSet) -> Pool | None:
        first = eligible & all_alone & -(eligible & all_alone)
        near = (pool for pool in (*larger, alone.get(first)) if pool and pool.nodes & eligible)
        return max(
            near, key=lambda pool: (pool.resource == resource, (pool.nodes & eligible).bit_count()), default=None
        )

    for asked in demands:
        if (key := (asked.resource, asked.eligible)) not in homes:
            homes[key] = home(*key)
        pool = homes[key]
        selected = asked.selector.get(label, "") if label else node_product(asked.selector)
        name = pool.name if pool else selected or "none"
        unmet[name, asked.resource] = unmet.get((name, asked.resource), 0) + asked.units
    return unmet


def _shape(pod: Pod, units: int) -> Shape:
    request = effective_request(pod.spec)
    return Shape(units, request.get("cpu", 0), request.get("memory", 0))


def _members(state: ClusterState, node: Node, label: str | None) -> list[_Member]:
    requested = state.pods.requested(node.name)
    rows = [
        NodeUnits(node.name, name, advertised, node.allocatable.get(name, 0), requested.get(name, 0))
        for name, advertised in node.capacity.items()
        if advertised > 0 and name in state.resources
    ]
    running = defaultdict(list)
    for pod in state.pods.on_node[node.name] if rows else ():
        for resource, units in gpu_request(pod.spec, state.resources).items():
            running[resource].append(_shape(pod, units))
    claimed: DraUsage | None = count_node(state, node)
    for holder in claimed.usage.pods if claimed else ():
        # A share of a claimed device is no size that whole units could be stranded for.
        if holder.held == int(holder.held) > 0:
            running[holder.resource].append(_shape(holder.pod, int(holder.held)))
    members = []
    for row in (*rows, *(claimed.usage.nodes if claimed else ())):
        free = row.free if is_available(node) else 0
        room = Shape(int(free), max(0, state.room(node, "cpu")), max(0, state.room(node, "memory")))
        member = _Member(pool_name(node, label), row, free, room, tuple(running[row.resource]))
        cards = node_cards(state, node)
        members.append(_by_cards(member, cards) if cards and cards.resource == row.resource else member)
    return members


def _by_cards(member: _Member, cards: NodeCards) -> _Member:
    """A pod of whole units needs empty cards, however many slots are free. KAI's units are cards as they are."""
    if cards.problem:
        return member._replace(free=0, room=member.room._replace(units=0))
    if cards.system is System.KAI:
        return member
    empty = sum(card.healthy and not used.slots for card, used in zip(cards.cards, cards.used, strict=True))
    return member._replace(room=member.room._replace(units=min(empty, member.room.units)), running=(), cards=cards)


def _waiting(state: ClusterState, resource: str, blockers: Iterable[Blocker]) -> dict[NodeSet, Counter[Shape]]:
    """The shapes of the pods that wait for this resource, by their eligible nodes."""
    found: dict[NodeSet, Counter[Shape]] = defaultdict(Counter)
    for blocker in blockers:
        asked = blocker.diagnosis
        if not asked.units or not asked.whole_units:
            continue
        if asked.resource == resource:
            found[asked.eligible][_shape(blocker.pod, asked.units)] += 1
        elif resource in state.resources.drivers and asked.resource in state.resources:
            # Where a node does not advertise what the pod asks for, a device class serves it.
            served = asked.eligible & ~state.advertised(asked.resource).at_least(1)
            found[served][_shape(blocker.pod, asked.units)] += 1
    return found


def _pools_of(
    state: ClusterState, resource: str, members: dict[int, _Member], waiting: dict[NodeSet, Counter[Shape]]
) -> list[Pool]:
    pools: dict[str, Pool] = {}
    own: dict[str, list[_Member]] = defaultdict(list)
    for position, member in members.items():
        name, row, free = member.pool, member.row, member.free
        pool = pools.get(name) or pools.setdefault(name, Pool(name, resource))
        pool.nodes |= 1 << position
        pool.advertised += row.advertised
        pool.held += row.held
        pool.free += free
        pool.unavailable += max(0, row.advertised - row.held - free)
        pool.free_by_node[row.node] = free
        own[name].append(member)

    # A waiting pod is demand in every pool where it has an eligible node. There can be a pool for each node, so that
    # is added up for all nodes at once, and each pool then reads its own.
    rooms, everywhere = Rooms({position: each.room for position, each in members.items()}), state.nodes.all
    waiting_pods, usable_by_waiting = Levels.of_groups(everywhere), Levels.of_groups(everywhere)
    asked_sizes: dict[int, NodeSet] = defaultdict(int)
    alone = union(pool.nodes for pool in pools.values() if pool.nodes.bit_count() == 1)
    larger = [pool.nodes for pool in pools.values() if pool.nodes.bit_count() > 1]
    for eligible, asking in waiting.items():
        reach = eligible & alone | union(nodes for nodes in larger if nodes & eligible)
        waiting_pods.add(reach, asking.total())
        for shape, pods in asking.items():
            asked_sizes[shape.units] |= reach
            for nodes in rooms.copies(shape, reach):
                usable_by_waiting.add(nodes, shape.units * pods)

    for pool in pools.values():
        demand = list(chain.from_iterable(each.running for each in own[pool.name]))
        free_rooms = [each.room for each in own[pool.name] if each.room.units]
        by_units = Counter(room.units for room in free_rooms)
        sizes = {size for size, reach in asked_sizes.items() if reach & pool.nodes}
        for size in sorted({*STANDARD_SIZES, *sizes, *(shape.units for shape in demand)}):
            pool.fits[size] = sum(units // size * nodes for units, nodes in by_units.items())
        pods = len(demand) + waiting_pods.of(pool.nodes)
        usable = usable_units(demand, free_rooms) + usable_by_waiting.total(pool.nodes)
        if shared := [each.cards for each in own[pool.name] if each.cards]:
            on_offer = [each.cards for each in own[pool.name] if each.cards and each.free]
            pool.unpromised, pool.fragmentation = memory_fragmentation(shared, on_offer)
        elif pool.free and pods:
            pool.fragmentation = (pods * pool.free - usable) / pool.free / pods
    return list(pools.values())

"""Pools of nodes: what fits in each, and how much of what is free its own demand cannot use."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuslice.analysis.labels import node_product
from gpuslice.analysis.scheduling.matching import is_available
from gpuslice.analysis.scheduling.placement import Board
from gpuslice.analysis.units import NodeUnits, effective_request, gpu_request
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod

STANDARD_SIZES = (1, 2, 4, 8)


class Shape(NamedTuple):
    """What a pod asks for, or what a node has free."""

    units: int
    cpu: int
    memory: int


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
    rooms: Counter[Shape] = field(default_factory=Counter)
    demand: Counter[Shape] = field(default_factory=Counter)

    def fits(self) -> dict[int, int]:
        """How many pods of each size fit, by units alone."""
        nodes_with: Counter[int] = Counter()
        for room, nodes in self.rooms.items():
            nodes_with[room.units] += nodes
        sizes = sorted({*STANDARD_SIZES, *(shape.units for shape in self.demand)})
        return {size: sum(units // size * nodes for units, nodes in nodes_with.items()) for size in sizes}

    def fragmentation(self) -> float:
        if not self.free or not self.demand:
            return 0.0
        left_over = sum(pods * (self.free - _usable(shape, self.rooms)) for shape, pods in self.demand.items())
        return left_over / self.free / self.demand.total()


def _usable(shape: Shape, rooms: Mapping[Shape, int]) -> int:
    units, cpu, memory = shape
    placed = 0
    for (free, free_cpu, free_memory), nodes in rooms.items():
        count = free // units
        if count * cpu > free_cpu:
            count = free_cpu // cpu
        if count * memory > free_memory:
            count = free_memory // memory
        placed += count * nodes
    return placed * units


def pool_name(node: Node, label: str | None) -> str:
    return (node.labels.get(label, "") if label else node_product(node.labels)) or "default"


def node_state(node: Node) -> str:
    return "not_ready" if not node.ready else "available" if is_available(node) else "cordoned"


def build_pools(board: Board, rows: Iterable[NodeUnits], label: str | None) -> list[Pool]:
    pools: dict[tuple[str, str], Pool] = {}
    pool_of: dict[str, dict[str, Pool]] = defaultdict(dict)
    for row in rows:
        node = board.nodes[row.node]
        key = pool_name(node, label), row.resource
        pool = pool_of[row.resource][row.node] = pools.get(key) or pools.setdefault(key, Pool(*key))
        free = pool.free_by_node[row.node] = row.free if is_available(node) else 0
        pool.advertised += row.advertised
        pool.held += row.held
        pool.free += free
        pool.unavailable += max(0, row.advertised - row.held - free)
        if free >= 1:
            room = board.room(row.node)
            pool.rooms[Shape(int(free), max(0, room.get("cpu", 0)), max(0, room.get("memory", 0)))] += 1
    _add_demand(board, pool_of)
    return [pools[key] for key in sorted(pools)]


def _shape(pod: Pod, units: int) -> Shape:
    request = effective_request(pod.spec)
    return Shape(units, request.get("cpu", 0), request.get("memory", 0))


def _add_demand(board: Board, pool_of: Mapping[str, Mapping[str, Pool]]) -> None:
    for node in {node for nodes in pool_of.values() for node in nodes}:
        for pod in board.pods_on.get(node, ()):
            for resource, units in gpu_request(pod.spec, board.resources).items():
                if pool := pool_of.get(resource, {}).get(node):
                    pool.demand[_shape(pod, units)] += 1
    # A share of a claimed device is no size that whole units could be stranded for.
    for row in board.claims.usage.pods:
        if row.held == int(row.held) > 0:
            pool_of[row.resource][row.pod.node].demand[_shape(row.pod, int(row.held))] += 1

    by_claim = {node: pool for driver in board.resources.drivers for node, pool in pool_of.get(driver, {}).items()}
    reachable: dict[object, list[Pool]] = {}
    for pod in board.pending:
        need = board.need(pod)
        for ask in need.asks:
            if (key := (need.constraints, ask.supply)) not in reachable:
                by_node = pool_of.get(ask.supply.resource, {})
                found = (by_node.get(node.name) or by_claim[node.name] for node in board.candidates(*key).eligible)
                reachable[key] = list({(pool.name, pool.resource): pool for pool in found}.values())
            for pool in reachable[key] if ask.units and ask.supply.whole_units else ():
                pool.demand[_shape(pod, ask.units)] += 1

"""What a pool is: which nodes are in it, its units, and which pending pods wait for it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuslice.cluster.labels import node_product
from gpuslice.cluster.matching import is_available
from gpuslice.cluster.node_sets import NodeIndex, NodeSet, union
from gpuslice.cluster.units import NodeUnits
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod

OTHER = "(other)"
"""Stands for the names that are past a limit."""
_WAITED_FOR_PER_NAMESPACE, _WAITED_FOR = 10, 500
"""Pods can name any number of pools and resources that have no nodes, and jobs any number of queues."""


@dataclass(slots=True)
class Pool:
    """The units of one resource on the nodes of one name. It has no nodes if pods only wait for it."""

    name: str
    resource: str
    nodes: NodeSet = 0
    advertised: float = 0
    held: float = 0
    free: float = 0
    unavailable: float = 0
    """Neither held nor free: unhealthy, or on a node that is cordoned or not Ready."""
    pending: float = 0
    queued: dict[str, float] = field(default_factory=dict)
    """What each queue or quota holds back, of work that has no pending pod."""
    free_by_node: dict[str, float] = field(default_factory=dict)


class Member(NamedTuple):
    """What one node adds to the pool of one resource."""

    pool: str
    units: NodeUnits
    free: float


class Demand(NamedTuple):
    """What one pending pod asks for, or some like it that are yet to be made."""

    pod: Pod
    resource: str
    units: int
    eligible: NodeSet
    queue: str | None = None
    """For those, the queue or quota that holds them back. It is empty if its name is unknown."""


def pool_name(node: Node, label: str | None) -> str:
    if label:
        return node.labels.get(label) or "default"
    registered = (card.label for card in node.register.cards) if node.register else iter(())
    return node_product(node.labels) or next(registered, "") or "default"


def member(node: Node, units: NodeUnits, label: str | None, *, free_is_known: bool) -> Member:
    return Member(pool_name(node, label), units, units.free if free_is_known and is_available(node) else 0)


def gather_pools(
    nodes: NodeIndex, members: Iterable[Member], demands: Iterable[Demand], label: str | None
) -> list[Pool]:
    pools: dict[tuple[str, str], Pool] = {}

    def pool_of(name: str, resource: str) -> Pool:
        return pools.get((name, resource)) or pools.setdefault((name, resource), Pool(name, resource))

    for name, row, free in members:
        pool = pool_of(name, row.resource)
        pool.nodes |= nodes.one(row.node)
        pool.advertised += row.advertised
        pool.held += row.held
        pool.free += free
        pool.unavailable += row.unhealthy + row.free - free
        pool.free_by_node[row.node] = free
    offered, named = {resource for _, resource in pools}, Counter[str]()
    queues: Counter[str] = Counter()
    for name, asked in _homes([pools[key] for key in sorted(pools)], demands, label):
        key, namespace = (name, asked.resource), asked.pod.namespace
        if key not in pools and named[namespace] < _WAITED_FOR_PER_NAMESPACE and named.total() < _WAITED_FOR:
            named[namespace] += 1
        elif key not in pools:
            key = OTHER, asked.resource if asked.resource in offered else OTHER
        pool = pool_of(*key)
        if asked.queue is None:
            pool.pending += asked.units
            continue
        queue = asked.queue
        if queue not in pool.queued and queues[namespace] < _WAITED_FOR_PER_NAMESPACE and queues.total() < _WAITED_FOR:
            queues[namespace] += 1
        elif queue not in pool.queued:
            queue = OTHER
        pool.queued[queue] = pool.queued.get(queue, 0) + asked.units
    return [pools[key] for key in sorted(pools)]


def _homes(pools: list[Pool], demands: Iterable[Demand], label: str | None) -> Iterator[tuple[str, Demand]]:
    """Each pod counts once: in the pool where most of its eligible nodes are, or else in the one that it selects."""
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
        yield pool.name if pool else _selected(asked.pod.spec.constraints.node_selector, label) or "none", asked


def _selected(selector: Mapping[str, str], label: str | None) -> str:
    return selector.get(label, "") if label else node_product(selector)

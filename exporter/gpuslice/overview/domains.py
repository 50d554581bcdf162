"""How many whole nodes are free in each rack, block or NVLink domain."""

from collections.abc import Iterable
from typing import NamedTuple

from gpuslice.cluster.node_sets import NodeIndex
from gpuslice.cluster.pools import Member

NVLINK_DOMAIN = "nvidia.com/gpu.clique"


class PoolDomain(NamedTuple):
    pool: str
    label: str
    domain: str


def free_nodes_by_domain(nodes: NodeIndex, members: Iterable[Member], labels: Iterable[str]) -> dict[PoolDomain, int]:
    """A node is whole if it is available, and all its units of every resource are free."""
    labelled = [label for label in dict.fromkeys(labels) if nodes.with_label(label)]
    whole: dict[tuple[str, str], bool] = {}
    for pool, units, free in members if labelled else ():
        whole[pool, units.node] = whole.get((pool, units.node), True) and 0 < units.advertised <= free
    found: dict[PoolDomain, int] = {}
    for label in labelled:
        for (pool, name), is_whole in whole.items():
            if domain := nodes.by_name[name].labels.get(label):
                key = PoolDomain(pool, label, domain)
                found[key] = found.get(key, 0) + is_whole
    return found

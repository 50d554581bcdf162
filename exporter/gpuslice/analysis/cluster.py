"""What the cluster exporter reports."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpuslice.analysis.dra.usage import DraUsage
from gpuslice.analysis.scheduling.causes import Blocker, explain
from gpuslice.analysis.scheduling.placement import Board
from gpuslice.analysis.scheduling.pools import Pool, build_pools
from gpuslice.analysis.units import NodeUnits
from gpuslice.model.cluster import Cluster
from gpuslice.model.nodes import Node
from gpuslice.model.resources import GpuResources


@dataclass(frozen=True, slots=True)
class ClusterReport:
    nodes: Mapping[str, Node]
    pools: list[Pool]
    blockers: list[Blocker]
    """The longest-waiting first."""
    claims: DraUsage


def analyse_cluster(cluster: Cluster, resources: GpuResources, pool_label: str | None) -> ClusterReport:
    board = Board(cluster, resources)
    rows = list(board.claims.usage.nodes)
    for resource, supply in board.supplies.items():
        for name, stock in supply.stocks.items():
            allocatable = board.nodes[name].allocatable.get(resource, 0)
            rows.append(
                NodeUnits(
                    name, resource, stock.advertised, allocatable, allocatable - board.room(name).get(resource, 0)
                )
            )
    blockers = sorted(explain(board, board.pending), key=lambda blocker: blocker.pod.created or float("inf"))
    return ClusterReport(board.nodes, build_pools(board, rows, pool_label), blockers, board.claims)

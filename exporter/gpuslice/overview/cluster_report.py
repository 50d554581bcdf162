"""What the cluster exporter reports."""

from collections.abc import Iterable, Mapping

from gpuslice.causes.jobs import WaitingJob
from gpuslice.causes.pending import PendingPod, demands_of
from gpuslice.causes.waits import Waits, find_waits
from gpuslice.cluster.device_sources import claimed_on
from gpuslice.cluster.ledger import Ledger
from gpuslice.cluster.node_cards import node_cards
from gpuslice.cluster.not_advertising import nodes_not_advertising
from gpuslice.cluster.pools import Demand, Pool, gather_pools
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.supplies import ClaimedUnits, ledger_of
from gpuslice.cluster.units import count_usage
from gpuslice.model.frozen import frozen
from gpuslice.model.nodes import Node
from gpuslice.overview.demands import queued_demands
from gpuslice.overview.domains import PoolDomain, free_nodes_by_domain
from gpuslice.overview.fragmentation import Fragmentation, fragmentation_of, members_of


@frozen
class ClusterReport:
    nodes: Mapping[str, Node]
    pools: list[Pool]
    fragmentation: list[Fragmentation]
    pending_pods: list[PendingPod]
    """The longest-waiting first."""
    claims: list[tuple[ClaimedUnits, Ledger]]
    """For each node that has DRA devices, or claims on ones that it had."""
    jobs: list[WaitingJob]
    nodes_not_advertising: tuple[str, ...]
    waits: Waits
    free_nodes: Mapping[PoolDomain, int]
    demands: list[Demand]


def analyse_state(state: ClusterState, pool_label: str | None, topology_labels: Iterable[str] = ()) -> ClusterReport:
    waits = find_waits(state)
    pending_pods = sorted(waits.pending_pods, key=lambda each: each.pod.created or float("inf"))
    members = list(members_of(state, pool_label))
    demands = [*demands_of(pending_pods), *queued_demands(state, waits.jobs)]
    pools = gather_pools(state.nodes, members, demands, pool_label)
    return ClusterReport(
        state.nodes.by_name,
        pools,
        fragmentation_of(state, pools, pending_pods, pool_label),
        pending_pods,
        list(filter(None, state.per_node("claimed cards", lambda node: _claimed_cards(state, node)))),
        waits.jobs,
        state.nodes.names(nodes_not_advertising(state)),
        waits,
        free_nodes_by_domain(state.nodes, members, topology_labels),
        demands,
    )


def _claimed_cards(state: ClusterState, node: Node) -> tuple[ClaimedUnits, Ledger] | None:
    if (claimed := claimed_on(state, node)) is None:
        return None
    usage = count_usage(node, state.pods.on_node[node.name], state.resources)
    return claimed, ledger_of(node, usage, node_cards(state, node), claimed)

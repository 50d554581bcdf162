"""What the cluster exporter reports."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpuslice.analysis.dra.usage import DraUsage, count_claims
from gpuslice.analysis.scheduling.pending import Blocker, explain, pending_gpu_pods
from gpuslice.analysis.scheduling.pools import Pool, build_pools
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.model.cluster import Cluster
from gpuslice.model.nodes import Node
from gpuslice.model.resources import GpuResources


@dataclass(frozen=True, slots=True)
class ClusterReport:
    nodes: Mapping[str, Node]
    pools: list[Pool]
    blockers: list[Blocker]
    """The longest-waiting first."""
    claims: list[DraUsage]


def analyse_state(state: ClusterState, pool_label: str | None) -> ClusterReport:
    blockers = sorted(explain(state, pending_gpu_pods(state)), key=lambda blocker: blocker.pod.created or float("inf"))
    return ClusterReport(state.nodes.by_name, build_pools(state, blockers, pool_label), blockers, count_claims(state))


def analyse_cluster(cluster: Cluster, resources: GpuResources, pool_label: str | None) -> ClusterReport:
    """From scratch."""
    return analyse_state(ClusterState(cluster, resources), pool_label)

"""What the cluster exporter reports."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpuslice.analysis.dra.usage import DraUsage, count_claims
from gpuslice.analysis.scheduling.jobs.waiting import WaitingJob, waiting_jobs
from gpuslice.analysis.scheduling.mute_nodes import mute_nodes
from gpuslice.analysis.scheduling.pending import Blocker, Explainer, pending_gpu_pods
from gpuslice.analysis.scheduling.pools import Pool, build_pools, unmet_demand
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
    jobs: list[WaitingJob]
    mute_nodes: tuple[str, ...]
    unmet: Mapping[tuple[str, str], float]
    """Pending units, by pool and resource."""


def analyse_state(state: ClusterState, pool_label: str | None) -> ClusterReport:
    explainer = Explainer(state)
    blockers = sorted(explainer.explain(pending_gpu_pods(state)), key=lambda each: each.pod.created or float("inf"))
    jobs, pools = waiting_jobs(explainer), build_pools(state, blockers, pool_label)
    mute, unmet = state.nodes.names(mute_nodes(state)), unmet_demand(pools, blockers, pool_label)
    return ClusterReport(state.nodes.by_name, pools, blockers, count_claims(state), jobs, mute, unmet)


def analyse_cluster(cluster: Cluster, resources: GpuResources, pool_label: str | None) -> ClusterReport:
    """From scratch."""
    return analyse_state(ClusterState(cluster, resources), pool_label)

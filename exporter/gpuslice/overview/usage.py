"""Each node's units and cards and who holds them, however they are handed out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpuslice.causes.jobs import waiting_jobs
from gpuslice.causes.pending import Explainer, pending_gpu_pods
from gpuslice.cluster.device_sources import claimed_on
from gpuslice.cluster.fractions import NodeCards, cards_of
from gpuslice.cluster.ledger import Ledger
from gpuslice.cluster.matching import node_state
from gpuslice.cluster.node_sets import NodeIndex
from gpuslice.cluster.not_advertising import nodes_not_advertising
from gpuslice.cluster.pools import Demand
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.supplies import ledger_of
from gpuslice.cluster.units import NodeUnits, PodUnits, count_usage, holders_of
from gpuslice.model.cluster import Cluster
from gpuslice.model.frozen import frozen
from gpuslice.model.jobs import News, Notice
from gpuslice.model.pods import Pod
from gpuslice.model.resources import GpuResources
from gpuslice.overview.demands import pod_demands, queued_demands


@frozen
class NodeRow:
    units: NodeUnits
    product: str
    sharing: str
    state: str
    gpus: float | None
    """Its units, in cards."""
    unknown: str = ""
    """Why what is free cannot be told."""


@frozen
class PodRow:
    units: PodUnits
    gpus: float | None


@frozen
class ClusterUsage:
    index: NodeIndex
    nodes: list[NodeRow]
    pods: list[PodRow]
    unused_claims: Mapping[tuple[str, str, str, str], float]
    """By node, namespace, claim and driver."""
    ledgers: list[Ledger]
    demands: Sequence[Demand]


def count_cluster(cluster: Cluster, resources: GpuResources, demands: Sequence[Demand] | None = None) -> ClusterUsage:
    """`demands` is for a caller that has judged the pending pods already."""
    on_node: dict[str, list[Pod]] = defaultdict(list)
    for pod in cluster.pods:
        if pod.may_use_devices or pod.promise:
            on_node[pod.node].append(pod)
    # Indexing pods is costly, and the nodes that a pod is eligible for do not depend on who holds plain units.
    indexed = tuple(pod for pods in on_node.values() for pod in pods if pod.claims or not pod.node)
    state = ClusterState(replace(cluster, pods=indexed), resources)
    not_advertising = set(state.nodes.names(nodes_not_advertising(state)))

    nodes, pods, ledgers = [], [], []
    unused: dict[tuple[str, str, str, str], float] = {}
    for node in state.nodes.listed:
        own = on_node.pop(node.name, [])
        plain, claimed = count_usage(node, own, resources), claimed_on(state, node)
        if not (plain.nodes or claimed or node.name in not_advertising):
            continue
        fractions = cards_of(node, own, resources)
        ledgers.append(ledger := ledger_of(node, plain, fractions, claimed))
        for row in (*plain.nodes, *(claimed.usage.nodes if claimed else ())):
            supply = ledger.supplies[row.resource]
            unknown = (
                fractions.problem
                if fractions and fractions.resource == row.resource and not fractions.sum_is_known
                else ""
            )
            nodes.append(NodeRow(row, supply.product, supply.sharing, node_state(node), supply.gpus, unknown))
        holders = _with_fractions(plain.pods, own, fractions) if fractions else plain.pods
        for holder in (*holders, *(claimed.usage.pods if claimed else ())):
            pods.append(PodRow(holder, ledger.pods.get((holder.pod.ref, holder.resource))))
        unused |= claimed.unused if claimed else {}
    # A pod can outlast its Node object.
    pods += (PodRow(holder, None) for own in on_node.values() for holder in holders_of(own, resources))
    pods.sort(key=lambda row: row.units.pod.node)
    demands = _demands(state, cluster) if demands is None else demands
    state.forget()
    return ClusterUsage(state.nodes, nodes, pods, unused, ledgers, demands)


def _with_fractions(holders: Sequence[PodUnits], pods: Sequence[Pod], fractions: NodeCards) -> list[PodUnits]:
    """A fraction can come with no unit of anything."""
    rows = {(row.pod.ref, row.resource): row for row in holders}
    for pod in pods:
        if pod.ref in fractions.holders or pod.ref in fractions.problems:
            rows.setdefault((pod.ref, fractions.resource), PodUnits(pod, fractions.resource, 0))
    return sorted(rows.values(), key=lambda row: row.pod.ref)


def _demands(state: ClusterState, cluster: Cluster) -> list[Demand]:
    """`state` lacks most bound pods. They matter to whether an event still stands."""
    pending = [each for pod in pending_gpu_pods(state) for each in pod_demands(state, pod)]
    if any(notice.news is News.PODS_REFUSED for notice in state.of(Notice).values()):
        state = ClusterState(cluster, state.resources)
    jobs = waiting_jobs(Explainer(state), only_held=True)
    return [*pending, *queued_demands(state, jobs)]

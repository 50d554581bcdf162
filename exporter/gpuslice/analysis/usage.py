"""Each node's units and who holds them, however they are handed out."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gpuslice.analysis.dra.usage import count_all_claims
from gpuslice.analysis.fractions.cards import NodeCards, cards_of
from gpuslice.analysis.labels import labelled_gpus_per_unit, read_labels, way_of_sharing
from gpuslice.analysis.scheduling.matching import node_state
from gpuslice.analysis.units import NodeUnits, PodUnits, count_usage
from gpuslice.model.cluster import Cluster
from gpuslice.model.fractions import System
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod
from gpuslice.model.resources import GpuResources


@dataclass(frozen=True, slots=True)
class NodeRow:
    units: NodeUnits
    product: str
    sharing: str
    state: str
    gpus: float | None
    """Its units, in cards."""
    unknown: str = ""
    """Why what is free cannot be told."""


@dataclass(frozen=True, slots=True)
class PodRow:
    units: PodUnits
    gpus: float | None


@dataclass(frozen=True, slots=True)
class ClusterUsage:
    nodes: list[NodeRow]
    pods: list[PodRow]
    unused_claims: Mapping[tuple[str, str, str, str], float]
    """By node, namespace, claim and driver."""


def count_cluster(cluster: Cluster, resources: GpuResources) -> ClusterUsage:
    by_name = {node.name: node for node in cluster.nodes}
    cluster = replace(cluster, pods=tuple(pod for pod in cluster.pods if pod.may_use_devices or pod.promise))
    plain, cards = count_usage(cluster.nodes, cluster.pods, resources), _shared_cards(cluster, resources)
    nodes = [_node_row(row, by_name[row.node], cards.get(row.node)) for row in plain.nodes]
    per_unit = {
        (row.units.node, row.units.resource): row.gpus and row.gpus / (row.units.advertised or 1) for row in nodes
    }
    rows = {(row.pod.ref, row.resource): row for row in plain.pods}
    for pod in cluster.pods if cards else ():
        # A fraction can come with no unit of anything, as under KAI.
        if (found := cards.get(pod.node)) and (pod.ref in found.holders or pod.ref in found.problems):
            rows.setdefault((pod.ref, found.resource), PodUnits(pod, found.resource, 0))
    pods = []
    for row in sorted(rows.values(), key=lambda row: (row.pod.node, row.pod.ref)) if cards else plain.pods:
        found, each = cards.get(row.pod.node), per_unit.get((row.pod.node, row.resource))
        gpus = found.gpus(row.pod.ref) if found and found.resource == row.resource else each and each * row.held
        pods.append(PodRow(row, gpus))

    unused: dict[tuple[str, str, str, str], float] = {}
    for claimed in count_all_claims(cluster, resources):
        for units in claimed.usage.nodes:
            groups, each = (
                claimed.units.get((units.node, units.resource)),
                claimed.gpus_per_unit(units.node, units.resource),
            )
            product = groups[0][0].text("productName") if groups else ""
            nodes.append(NodeRow(units, product, "", node_state(by_name[units.node]), each and each * units.advertised))
        pods += (PodRow(row, claimed.held_gpus[row.pod.ref, row.resource]) for row in claimed.usage.pods)
        unused |= claimed.unused()
    nodes.sort(key=lambda row: row.units.node)
    pods.sort(key=lambda row: row.units.pod.node)
    return ClusterUsage(nodes, pods, unused)


def _shared_cards(cluster: Cluster, resources: GpuResources) -> dict[str, NodeCards]:
    shared = {pod.node for pod in cluster.pods if pod.promise} | {node.name for node in cluster.nodes if node.register}
    on_node: dict[str, list[Pod]] = defaultdict(list)
    for pod in cluster.pods if shared else ():
        on_node[pod.node].append(pod)
    found = (
        (node.name, cards_of(node, on_node[node.name], resources)) for node in cluster.nodes if node.name in shared
    )
    return {name: cards for name, cards in found if cards}


def _node_row(units: NodeUnits, node: Node, cards: NodeCards | None) -> NodeRow:
    product, each = read_labels(node.labels, units.resource).product, labelled_gpus_per_unit(node, units.resource)
    row = NodeRow(
        units, product, way_of_sharing(node, units.resource), node_state(node), each and each * units.advertised
    )
    if not cards or cards.resource != units.resource:
        return row
    gpus = row.gpus if cards.system is System.KAI else len(cards.cards) or None
    product = product or next((card.label for card in cards.cards), "")
    return replace(row, product=product, sharing=cards.system, gpus=gpus, unknown=cards.problem)

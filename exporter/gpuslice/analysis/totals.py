"""`usage`, narrowed to a scope and added up by pool and by namespace."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from gpuslice.analysis.dra.classes import is_gpu_class
from gpuslice.analysis.fractions.asks import ask_of
from gpuslice.analysis.scheduling.filters.nodes import selected, tainted_for_good
from gpuslice.analysis.scheduling.node_sets import NodeSet, union
from gpuslice.analysis.scheduling.pools import Demand, Pool, pool_name, unmet_demand
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.analysis.scope import Scope
from gpuslice.analysis.units import gpu_request, is_pending
from gpuslice.analysis.usage import ClusterUsage
from gpuslice.model.claims import Claim, ClaimTemplate, DeviceClass
from gpuslice.model.cluster import Cluster
from gpuslice.model.pods import Constraints, Pod
from gpuslice.model.resources import NVIDIA_DRIVER, GpuResources

_NVIDIA_CLASSES = (NVIDIA_DRIVER, "mig.nvidia.com")
"""Knowing these by name spares `usage` the start of the CEL library."""


@dataclass(slots=True)
class PoolTotal:
    pool: str
    resource: str
    gpus: float | None = 0
    advertised: float = 0
    held: float = 0
    free: float = 0
    """On available nodes."""
    pending: float = 0


@dataclass(slots=True)
class NamespaceTotal:
    namespace: str
    resource: str
    pods: int = 0
    held: float = 0
    gpus: float | None = 0
    pending: float = 0


@dataclass(frozen=True, slots=True)
class Totals:
    usage: ClusterUsage
    pools: list[PoolTotal]
    namespaces: list[NamespaceTotal]


def _plus(total: float | None, more: float | None) -> float | None:
    return None if total is None or more is None else total + more


def add_up(cluster: Cluster, resources: GpuResources, usage: ClusterUsage, scope: Scope, label: str | None) -> Totals:
    """A namespace narrows the pods, and what is pending. The nodes' own figures are always those of all pods."""
    claims = (item for item in cluster.others if isinstance(item, ClaimTemplate | DeviceClass) or _is_open(item))
    state = ClusterState(Cluster(cluster.nodes, (), tuple(claims)), resources)
    chosen = {node.name for node in cluster.nodes if scope.has_node(node)}
    usage = ClusterUsage(
        [row for row in usage.nodes if row.units.node in chosen],
        [row for row in usage.pods if _has(scope, chosen, row.units.pod.node, row.units.pod.namespace)],
        {key: units for key, units in usage.unused_claims.items() if _has(scope, chosen, *key[:2])},
    )
    pools: dict[tuple[str, str], PoolTotal] = {}
    members: dict[tuple[str, str], NodeSet] = defaultdict(int)
    for row in usage.nodes:
        key = pool_name(state.nodes.by_name[row.units.node], label), row.units.resource
        pool = pools.get(key) or pools.setdefault(key, PoolTotal(*key))
        members[key] |= state.nodes.one(row.units.node)
        pool.gpus = _plus(pool.gpus, row.gpus)
        pool.advertised, pool.held = pool.advertised + row.units.advertised, pool.held + row.units.held
        pool.free += row.units.free if row.state == "available" and not row.unknown else 0

    namespaces: dict[tuple[str, str], NamespaceTotal] = {}
    for each in usage.pods:
        key = each.units.pod.namespace, each.units.resource
        own = namespaces.get(key) or namespaces.setdefault(key, NamespaceTotal(*key))
        own.pods, own.held, own.gpus = own.pods + 1, own.held + each.units.held, _plus(own.gpus, each.gpus)

    offering = {
        resource: union(nodes for key, nodes in members.items() if key[1] == resource) for _, resource in members
    }
    demands = []
    for pod in (pod for pod in cluster.pods if is_pending(pod) and scope.has_namespace(pod.namespace)):
        for resource, units in _asks(state, pod):
            asked = pod.spec.constraints
            if (eligible := _accepting(state, asked) & offering.get(resource, 0)) or not scope.picks_nodes:
                demands.append(Demand(resource, units, eligible, asked.node_selector))
                key = pod.namespace, resource
                (namespaces.get(key) or namespaces.setdefault(key, NamespaceTotal(*key))).pending += units
    known = [Pool(*key, nodes=nodes) for key, nodes in sorted(members.items())]
    for key, pending in unmet_demand(known, demands, label).items():
        (pools.get(key) or pools.setdefault(key, PoolTotal(*key))).pending = pending
    return Totals(usage, [pools[key] for key in sorted(pools)], [namespaces[key] for key in sorted(namespaces)])


def _accepting(state: ClusterState, asked: Constraints) -> NodeSet:
    return state.lasting(asked, lambda: selected(state, asked) & ~tainted_for_good(state, asked))


def _has(scope: Scope, nodes: set[str], node: str, namespace: str) -> bool:
    return scope.has_namespace(namespace) and (node in nodes or not scope.picks_nodes)


def _is_open(item: object) -> bool:
    return isinstance(item, Claim) and item.allocations is None


def _asks(state: ClusterState, pod: Pod) -> Iterator[tuple[str, int]]:
    """A claim counts as the devices that its first choices ask for."""
    if plain := gpu_request(pod.spec, state.resources):
        yield from plain.items()
    elif ask := ask_of(pod.spec, state.resources):
        yield ask.resource, ask.cards
    for reference in pod.claims:
        source = state.of(Claim) if reference.claim else state.of(ClaimTemplate)
        found = source.get((pod.namespace, reference.claim or reference.template))
        for first, *_ in found.spec.requests if found else ():
            name = first.device_class
            drivers = [NVIDIA_DRIVER] if name in _NVIDIA_CLASSES else _drivers_of(state, name)
            if drivers:
                yield drivers[0], first.count or 1


def _drivers_of(state: ClusterState, name: str) -> list[str]:
    found = state.of(DeviceClass).get(name)
    return state.lasting(
        name, lambda: [each for each in sorted(state.resources.drivers) if is_gpu_class(name, found, [each])]
    )

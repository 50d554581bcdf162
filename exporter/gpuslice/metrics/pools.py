"""Pools."""

from gpuslice.cluster.matching import node_state
from gpuslice.metrics.declare import Metric, Samples
from gpuslice.overview.cluster_report import ClusterReport

_POOL = ("pool", "resource")

ADVERTISED = Metric("pool_advertised_units", _POOL, "Units in the capacity of the pool's nodes.")
HELD = Metric("pool_held_units", _POOL, "Units that pods hold.")
FREE = Metric("pool_free_units", _POOL, "Free units on nodes that are Ready and not cordoned.")
UNAVAILABLE = Metric(
    "pool_unavailable_units",
    _POOL,
    "Units that nobody holds and that are unhealthy, or on a node that is not available.",
)
FRAGMENTATION = Metric("pool_fragmentation_ratio", _POOL, "The share of free units that the pool's demand cannot use.")
FIT = Metric("pool_fit_pods", (*_POOL, "units"), "More pods of this many units that fit, by units alone.")
STRANDED = Metric("pool_stranded_units", (*_POOL, "units"), "Free units that pods of this many units cannot use.")
NODE = Metric(
    "pool_node_info",
    ("pool", "node", "state"),
    "A GPU node. Its state is available, cordoned, not_ready, under_pressure, or removing if an autoscaler is "
    "taking it away.",
)
NODE_FREE = Metric("pool_node_free_units", (*_POOL, "node"), "An available node's free units, if it has any.")
DOMAIN_FREE = Metric(
    "pool_domain_free_nodes",
    ("pool", "label", "domain"),
    "Available nodes with all their units free, in each domain of each `--topology-label`.",
)
PENDING = Metric(
    "pool_pending_units",
    _POOL,
    "Units that pending pods ask for. Each pod counts once, in the pool with most of its eligible nodes, "
    "or else in the pool that it selects, or in `none`.",
)
QUEUED = Metric(
    "pool_queued_units",
    (*_POOL, "queue"),
    "Units asked for by work that a queue or quota holds back, and that has no pending pod. Its pool is chosen as for "
    "a pending pod. `queue` names what holds it back: under Kueue the ClusterQueue, where that is known. "
    "Past 10 for a namespace or 500 in all, it is `(other)`.",
)
UNPROMISED = Metric(
    "pool_unpromised_gpus", _POOL, "Under HAMi or Volcano, the memory that no pod was promised, in cards."
)
MUTE = Metric(
    "node_not_advertising", ("node",), "1 for a Ready node whose labels show NVIDIA GPUs, and that advertises none."
)


def collect_pools(out: Samples, report: ClusterReport) -> None:
    for pool in report.pools:
        out.add(PENDING, pool.pending, pool.name, pool.resource)
        for queue, units in pool.queued.items():
            out.add(QUEUED, units, pool.name, pool.resource, queue)
    for domain, nodes in report.free_nodes.items():
        out.add(DOMAIN_FREE, nodes, *domain)
    for node in report.nodes_not_advertising:
        out.add(MUTE, 1, node)
    for found in report.fragmentation:
        pool, name, resource = found.pool, found.pool.name, found.pool.resource
        out.add(ADVERTISED, pool.advertised, name, resource)
        out.add(HELD, pool.held, name, resource)
        out.add(FREE, pool.free, name, resource)
        out.add(UNAVAILABLE, pool.unavailable, name, resource)
        out.add(UNPROMISED, found.unpromised, name, resource)
        out.add(FRAGMENTATION, found.ratio, name, resource)
        for size, pods in found.fits.items():
            out.add(FIT, pods, name, resource, str(size))
            if found.unpromised is None:
                out.add(STRANDED, pool.free - size * pods, name, resource, str(size))
        for node, free in pool.free_by_node.items():
            out.add(NODE, 1, name, node, node_state(report.nodes[node]))
            out.add(NODE_FREE, free or None, name, resource, node)

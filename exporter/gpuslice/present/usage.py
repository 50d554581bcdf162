"""What `usage` says, as JSON."""

from typing import Any

from gpuslice.analysis.fractions.uncounted import Uncounted
from gpuslice.analysis.usage import ClusterUsage, NodeRow, PodRow
from gpuslice.present.wording import number

COLUMNS = {
    "nodes": ("node", "resource", "advertised", "allocatable", "held", "free"),
    "pods": ("namespace", "pod", "node", "resource", "held"),
    "unused_claims": ("namespace", "unused_claim", "node", "resource", "held"),
}
"""Those of each table when it is piped. Scripts count on them, so none is ever added."""


def describe_usage(usage: ClusterUsage, uncounted: Uncounted) -> dict[str, Any]:
    found: dict[str, Any] = {"nodes": list(map(_node, usage.nodes)), "pods": list(map(_pod, usage.pods))}
    if usage.unused_claims:
        found["unused_claims"] = [
            {"namespace": namespace, "unused_claim": claim, "node": node, "resource": driver, "held": number(units)}
            for (node, namespace, claim, driver), units in usage.unused_claims.items()
        ]
    if uncounted.resources:
        found["not_counted"] = uncounted.resources
    return found


def _node(row: NodeRow) -> dict[str, Any]:
    units = row.units
    return {
        "node": units.node,
        "resource": units.resource,
        "advertised": number(units.advertised),
        "allocatable": number(units.allocatable),
        "held": number(units.held),
        "free": None if row.unknown else number(units.free),
        "product": row.product or None,
        "sharing": row.sharing or None,
        "state": row.state,
        **({"unknown": row.unknown} if row.unknown else {}),
    }


def _pod(row: PodRow) -> dict[str, Any]:
    pod = row.units.pod
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "node": pod.node,
        "resource": row.units.resource,
        "held": number(row.units.held),
        "gpus": None if row.gpus is None else number(row.gpus),
    }

"""What `usage` says, as JSON."""

from dataclasses import fields
from typing import Any

from gpuslice.cluster.ledger import CardState, Ledger
from gpuslice.cluster.uncounted import Uncounted
from gpuslice.overview.totals import NamespaceTotal, PoolTotal, UsageTotals
from gpuslice.overview.usage import NodeRow, PodRow
from gpuslice.wording import number


def describe_usage(totals: UsageTotals, uncounted: Uncounted) -> dict[str, Any]:
    usage = totals.usage
    found: dict[str, Any] = {
        "nodes": list(map(_node, usage.nodes)),
        "pods": list(map(_pod, usage.pods)),
        "pools": list(map(_total, totals.pools)),
        "namespaces": list(map(_total, totals.namespaces)),
    }
    if cards := [_cards(ledger) for ledger in usage.ledgers if ledger.cards != 0]:
        found["cards"] = cards
    if usage.unused_claims:
        found["unused_claims"] = [
            {"namespace": namespace, "unused_claim": claim, "node": node, "resource": driver, "held": number(units)}
            for (node, namespace, claim, driver), units in usage.unused_claims.items()
        ]
    if uncounted.resources:
        found["not_counted"] = uncounted.resources
    return found


def _total(total: PoolTotal | NamespaceTotal) -> dict[str, Any]:
    values = {each.name: getattr(total, each.name) for each in fields(total)}
    return {key: number(round(value, 9)) if isinstance(value, float) else value for key, value in values.items()}


def _cards(ledger: Ledger) -> dict[str, Any]:
    parts = {
        "gpus": ledger.cards,
        "held": ledger.total(CardState.HELD, CardState.UNUSED_CLAIM),
        "free": ledger.total(CardState.FREE),
        "unavailable": ledger.total(CardState.UNAVAILABLE),
        "not_offered": ledger.not_offered,
    }
    return {"node": ledger.node} | {
        key: None if gpus is None else number(round(gpus, 9)) for key, gpus in parts.items()
    }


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
        **({"left_over": True} if units.left_over else {}),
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

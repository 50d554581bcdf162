"""PromQL for physical cards: what nodes have, and what pods hold and use."""

from alerts.source.promql import DCGM, INSTANCE, TENANT, selector
from dashboards.source.parts import CLUSTER, Value, read

MEANINGS = {
    "Held": "Physical cards held, times hours. It is Used, Idle and Unmeasured together.",
    "Used": "The part in which the pods' work ran.",
    "Idle": "The part that was measured and not used.",
    "Unmeasured": "The part with no utilisation: on Orin, on a lost card, or with MIG on A100 and no dcgm-exporter.",
    "Borrowed": "What pods used of shared devices beyond the share that they held. It is no part of Held.",
}
COLOURS = {"Held": "blue", "Used": "green", "Idle": "yellow", "Unmeasured": "purple", "Borrowed": "orange"}
PARTS = ("Held", "Used", "Idle", "Unmeasured")
_WITH_DCGM = ("Used", "Idle")


def _joined(*label_lists: str) -> str:
    return ", ".join(dict.fromkeys(label for labels in label_lists for label in labels.split(", ") if label))


def nodes(*matchers: str, by: str = "") -> str:
    return read("node_gpus", _joined("node, resource, state", by), *matchers)


def tenants(part: str, by: str = "", *matchers: str) -> str:
    """Pods' cards of one of the parts in MEANINGS, for adding up by no more labels than `by`."""
    if part == "Unmeasured":
        return f"{_of_tenants('unmeasured', _joined(by, INSTANCE), matchers)} unless on ({INSTANCE}) {DCGM}"
    cards = _of_tenants(part.lower(), by, matchers)
    if part in _WITH_DCGM and by in ("", "pod_namespace", "pod_team"):
        cards = f"sum by ({_joined('cluster', by)}) ({cards})"  # `or` is slow on a series for each pod.
    return _with_dcgm(cards, part, by, matchers)


def products(part: str, *matchers: str) -> str:
    """As `tenants`, from sums for each node and product, which are far fewer series."""
    if part == "Unmeasured":
        return tenants(part, "product", *matchers)
    series = selector("node_tenant_gpus", CLUSTER, f'part="{part.lower()}"', *matchers)
    return _with_dcgm(f"max by (cluster, node, product) ({series})", part, "product", matchers)


def _of_tenants(part: str, by: str, matchers: tuple[str, ...]) -> str:
    return f"max by ({_joined('cluster', TENANT, by)}) ({selector(f'tenant_{part}_gpus', CLUSTER, *matchers)})"


def _with_dcgm(cards: str, part: str, by: str, matchers: tuple[str, ...]) -> str:
    if part not in _WITH_DCGM:
        return cards
    share = f"max by ({INSTANCE}) ({DCGM if part == 'Used' else f'1 - {DCGM}'})"
    return f"{cards} or {_of_tenants('unmeasured', _joined(by, INSTANCE), matchers)} * on ({INSTANCE}) group_left () {share}"


def summed(cards: str, by: str = "") -> str:
    return f"sum by (cluster, {by}) ({cards})" if by else f"sum({cards})"


def hours(cards: str, by: str = "") -> str:
    """It samples the range at steps of $__interval, so that a month costs no more memory than a day."""
    return f"sum_over_time({summed(cards, by)}[$__range:$__interval]) * $__interval_ms / 3600000"


def hour_columns(by: str, *matchers: str, narrow: bool = False) -> list[Value]:
    columns = []
    for part in PARTS:
        cards = products(part, *matchers) if by == "product" else tenants(part, by, *matchers)
        width = max(90, 10 * len(part) + 15) if narrow else None
        columns.append(Value(part, hours(cards, by), "suffix: h", 1, width, None if part == "Held" else COLOURS[part]))
    return columns

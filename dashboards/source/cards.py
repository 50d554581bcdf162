"""PromQL for physical cards: what nodes have, and what pods hold and use."""

from alerts.source.promql import selector
from dashboards.source.parts import CLUSTER, Value, read

TENANT = "node, pod_namespace, pod_name"
INSTANCE = "UUID, GPU_I_ID"
DCGM_METRIC = "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
"""dcgm-exporter has the utilisation of MIG devices on A100 and A30, which the driver's library lacks."""
DCGM = DCGM_METRIC + '{GPU_I_ID!=""}'

MEANINGS = {
    "Held": "Physical cards held, times hours. It is Used, Idle and Unmeasured together.",
    "Used": "The part in which the pods' work ran.",
    "Idle": "The part that was measured and not used.",
    "Unmeasured": "The part with no utilisation: on Orin, on a lost card, or with MIG on A100 and no dcgm-exporter.",
    "Borrowed": "What pods used of shared devices beyond the share that they held. It is no part of Held.",
}
COLOURS = {"Held": "blue", "Used": "green", "Idle": "yellow", "Unmeasured": "purple", "Borrowed": "orange"}
PARTS = ("Held", "Used", "Idle", "Unmeasured")


def _joined(*label_lists: str) -> str:
    return ", ".join(dict.fromkeys(label for labels in label_lists for label in labels.split(", ") if label))


def nodes(*matchers: str, by: str = "") -> str:
    return read("node_gpus", _joined("node, resource, state", by), *matchers)


def tenants(part: str, by: str = "", *matchers: str) -> str:
    """Each pod's cards of one of the parts in MEANINGS."""

    def own(metric: str, *more: str) -> str:
        return f"max by ({_joined('cluster', TENANT, by, *more)}) ({selector(f'tenant_{metric}_gpus', CLUSTER, *matchers)})"

    if part in ("Held", "Borrowed"):
        return own(part.lower())
    if part == "Unmeasured":
        return f"{own('unmeasured', INSTANCE)} unless on ({INSTANCE}) {DCGM}"
    share = f"max by ({INSTANCE}) ({DCGM if part == 'Used' else f'1 - {DCGM}'})"
    return f"{own(part.lower())} or {own('unmeasured', INSTANCE)} * on ({INSTANCE}) group_left () {share}"


def summed(cards: str, by: str = "") -> str:
    return f"sum by (cluster, {by}) ({cards})" if by else f"sum({cards})"


def hours(cards: str, by: str = "") -> str:
    """It samples the range at steps of $__interval, so that a month costs no more memory than a day."""
    return f"sum_over_time({summed(cards, by)}[$__range:$__interval]) * $__interval_ms / 3600000"


def hour_columns(by: str, *matchers: str, width: int | None = None) -> list[Value]:
    return [
        Value(
            part,
            hours(tenants(part, by, *matchers), by),
            "suffix: h",
            1,
            width and max(width, 10 * len(part) + 15),
            COLOURS[part] if part != "Held" else None,
        )
        for part in PARTS
    ]

"""Who holds the GPUs, and how much of that do they use?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from alerts.source.promql import POD
from dashboards.source.parts import TO_NODE, Label, Value, board, figure, graph, grid, read, variable

_STEP, _STEPS_AN_HOUR = "5m", 12
_ON_POD, _ON_DEVICE = f"on (cluster, {POD})", "on (cluster, node, uuid)"
_WORKLOAD = "namespace, workload_kind, workload"


def _chosen(metric: str, by: str) -> str:
    """Without honor_labels the workload's namespace is in exported_namespace."""
    honoured = read(metric, by, 'namespace=~"$namespace"', 'exported_namespace=""')
    renamed = read(metric, by, 'exported_namespace=~"$namespace"', 'exported_namespace!=""')
    return f"({honoured} or {renamed})"


_HELD = f"sum by (cluster, {POD}) ({_chosen('pod_held_gpus', f'{POD}, resource')})"
_EVEN_SHARE = f"({read('device_utilization_ratio', 'node, uuid')} / ({read('device_tenants', 'node, uuid')} > 0))"
_UTILIZATION = (
    f"({_chosen('pod_device_utilization_ratio', f'{POD}, uuid')} or "
    f"{_chosen('pod_device_held_units', f'{POD}, uuid')} * 0 + {_ON_DEVICE} group_left () {_EVEN_SHARE})"
)
_USED = f"sum by (cluster, {POD}) ({_UTILIZATION} * {_ON_DEVICE} group_left () {read('device_card_share_ratio', 'node, uuid')})"
_MEASURED = f"({_HELD} and {_USED})"
_OWNER = f"topk by (cluster, {POD}) (1, {read('pod_workload_info', f'{POD}, workload_kind, workload')})"


def _hours(cards: str, by: str = "") -> str:
    if "workload" in by:
        cards = f"{cards} * {_ON_POD} group_left (workload_kind, workload) {_OWNER}"
    grouping = f" by (cluster, {by}) " if by else ""
    return f"sum_over_time((sum{grouping}({cards}))[$__range:{_STEP}]) / {_STEPS_AN_HOUR}"


def _share(by: str = "") -> str:
    return f"({_hours(_USED, by)}) / ({_hours(_MEASURED, by)} > 0)"


def _columns(by: str) -> list[Value]:
    return [
        Value("Held", _hours(_HELD, by), "suffix: h", 1, 85),
        Value("Used", _hours(_USED, by), "suffix: h", 1, 85),
        Value("Used, where measured", _share(by), "percentunit", 0, 190, "green", gauge=True),
    ]


def build() -> Dashboard:
    idle = f"clamp_min({_HELD} - {_USED}, 0)"
    idlest = f"topk(15, {_hours(idle, POD)})"
    measured = "Only devices that report utilisation count. A replica can use more than its share of a card."
    panels = [
        figure(
            "GPU-hours held", "Physical cards held, times hours, in the time range.", _hours(_HELD), decimals=0, width=5
        ),
        figure(
            "GPU-hours used",
            f"The time in which the pods' kernels ran. {measured}",
            _hours(_USED),
            decimals=0,
            colour="green",
            width=5,
        ),
        figure("GPU-hours idle", f"Held and not used. {measured}", _hours(idle), decimals=0, colour="yellow", width=5),
        figure("Used, where measured", measured, _share(), unit="percentunit", decimals=0, width=5),
        figure("GPUs held now", "In physical cards.", f"sum({_HELD})", decimals=1, colour="blue"),
        graph(
            "GPUs held",
            "In physical cards, by namespace.",
            "none",
            {"{{namespace}}": f"sum by (namespace) ({_HELD})"},
            stacked=True,
            height=9,
            width=14,
        ),
        grid(
            "By namespace",
            f"GPU-hours in the time range. {measured}",
            [Label("namespace", "Namespace")],
            _columns("namespace"),
            sort="-Held",
            width=10,
            height=9,
        ),
        grid(
            "By workload",
            f"GPU-hours in the time range. {measured}",
            [Label("namespace", "Namespace", 110), Label("workload", "Workload"), Label("workload_kind", "Kind", 110)],
            _columns(_WORKLOAD),
            sort="-Held",
            width=13,
            height=17,
        ),
        grid(
            "The idlest holders",
            "The pods with the most GPU-hours held and not used.",
            [Label("namespace", "Namespace", 110), Label("pod", "Pod"), Label("node", "Node", 110, TO_NODE)],
            [Value("Idle", idlest, "suffix: h", 1, 85, "yellow")],
            sort="-Idle",
            width=11,
            height=17,
        ),
        grid(
            "Claims that no pod uses",
            "DRA claims that are allocated, so that nobody else gets their devices. They are in none of the figures above.",
            [
                Label("namespace", "Namespace"),
                Label("claim", "Claim"),
                Label("node", "Node", link=TO_NODE),
                Label("resource", "Driver"),
            ],
            [Value("Units", _chosen("dra_unused_claim_units", "node, namespace, claim, resource"), colour="yellow")],
            sort="-Units",
            height=5,
        ),
    ]
    return board("teams", "Teams", __doc__, [variable("namespace", "pod_held_units")], panels, since="now-24h")

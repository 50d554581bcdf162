"""Who holds the GPUs, and how much of that do they use?"""

from dataclasses import replace

from grafana_foundation_sdk.models.dashboard import Dashboard

from alerts.source.promql import TENANT
from dashboards.source.cards import COLOURS, MEANINGS, hour_columns, hours, summed, tenants
from dashboards.source.parts import TO_NODE, TO_POD, Label, Value, board, figure, graph, grid, label_variable, of_pods

_CHOSEN = 'pod_namespace=~"$namespace"'
_HOURS = "GPU-hours in the time range, of all products added. Held is Used, Idle and Unmeasured together."
_NAMESPACE = Label("pod_namespace", "Namespace", 110)


def build() -> Dashboard:
    held = tenants("Held", "", _CHOSEN)
    panels = [
        *(
            figure(
                f"GPU-hours {part.lower()}",
                f"{meaning} All products are added; the Capacity dashboard has them apart.",
                hours(tenants(part, "", _CHOSEN)),
                decimals=1,
                colour=COLOURS[part],
                width=5 if part == "Unmeasured" else 4,
            )
            for part, meaning in MEANINGS.items()
        ),
        figure(
            "Held now",
            "In physical cards. A replica or a MIG device is a part of one.",
            summed(held),
            decimals=1,
            width=3,
        ),
        graph(
            "GPUs held",
            "In physical cards, by namespace.",
            "none",
            {"{{pod_namespace}}": f"sum by (pod_namespace) ({held})"},
            stacked=True,
            height=9,
            width=14,
        ),
        grid(
            "By namespace",
            _HOURS,
            [Label("pod_namespace", "Namespace")],
            hour_columns("pod_namespace", _CHOSEN, narrow=True),
            sort="-Held",
            width=10,
            height=9,
        ),
        grid(
            "By team",
            f"{_HOURS} Teams come from the exporters' --team-label, and what has none is listed as such.",
            [Label("pod_team", "Team")],
            [
                replace(each, expr=f'label_replace({each.expr}, "pod_team", "(no team)", "pod_team", "")')
                for each in hour_columns("pod_team", _CHOSEN)
            ],
            sort="-Held",
        ),
        grid(
            "By workload",
            _HOURS,
            [_NAMESPACE, Label("workload", "Workload"), Label("workload_kind", "Kind", 110)],
            hour_columns("pod_namespace, workload_kind, workload", _CHOSEN, narrow=True),
            sort="-Held",
            width=14,
            height=17,
        ),
        grid(
            "The idlest holders",
            "The pods with the most GPU-hours held and not used.",
            [_NAMESPACE, Label("pod_name", "Pod", link=TO_POD), Label("node", "Node", 110, TO_NODE)],
            [
                Value(
                    "Idle", f"topk(15, {hours(tenants('Idle', TENANT, _CHOSEN), TENANT)})", "suffix: h", 1, 85, "yellow"
                )
            ],
            sort="-Idle",
            width=10,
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
            [
                Value(
                    "Units",
                    of_pods("dra_unused_claim_units", "node, namespace, claim, resource", namespace="$namespace"),
                    colour="yellow",
                )
            ],
            sort="-Units",
            height=5,
            empty="None",
        ),
    ]
    return board(
        "teams",
        "Teams",
        __doc__,
        [label_variable("namespace", "tenant_held_gpus", "pod_namespace")],
        panels,
        since="now-24h",
        refresh="",
    )

"""Do we need more GPUs? From owned to held to used, with the cost and what went unmet."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from alerts.source.promql import selector
from dashboards.source.cards import COLOURS, MEANINGS, hour_columns, hours, nodes, products, summed, tenants
from dashboards.source.parts import (
    CLUSTER,
    TO_POOL,
    TO_TEAM,
    Label,
    Value,
    board,
    figure,
    graph,
    grid,
    label_variable,
    or_zero,
    read,
)

_CHOSEN = 'product=~"$product"'
# A query runs at the end of the time range, which for "This month" is yet to come.
_PRICE = "last_over_time(max by (cluster, product) (gpuslice_product_hourly_price)[$__range:$__interval])"
_ADDED = "The chosen products are added, although an hour of one is not worth an hour of another."
_PRICED = "At the last prices that the time range samples, which come from the cluster exporter's --price."
_NO_PRICES = "No prices"


def _cost(part: str, by: str = "product") -> str:
    if by == "product":
        return f"{hours(products(part, _CHOSEN), by)} * {_PRICE}"
    return f"{hours(tenants(part, by, _CHOSEN), by)} * on (cluster, product) group_left () {_PRICE}"


def build() -> Dashboard:
    owned, held = nodes(_CHOSEN), products("Held", _CHOSEN)
    pending, free = (read(f"pool_{name}_units", "pool, resource") for name in ("pending", "free"))
    queued = f"sum by (cluster, pool, resource) ({read('pool_queued_units', 'pool, resource, queue')})"
    by_namespace = "pod_namespace, product"
    panels = [
        figure("GPU-hours owned", f"Every card on a node, held or not. {_ADDED}", hours(owned), decimals=0),
        *(
            figure(
                f"GPU-hours {part.lower()}",
                f"{MEANINGS[part]} {_ADDED}",
                hours(products(part, _CHOSEN)),
                decimals=0,
                colour=COLOURS[part],
            )
            for part in ("Held", "Used")
        ),
        figure("Cost of held", _PRICED, f"sum({_cost('Held')})", decimals=0, empty=_NO_PRICES),
        figure(
            "Cost of idle",
            _PRICED,
            f"sum({_cost('Idle')})",
            decimals=0,
            colour="yellow",
            empty=_NO_PRICES,
        ),
        figure(
            "Unpriced hours",
            "Held hours of products with no price, which are in neither cost. Give the cluster exporter a --price for each product.",
            or_zero(
                f"sum({hours(held, 'product')} unless on (cluster, product) {_PRICE})", selector("node_gpus", CLUSTER)
            ),
            decimals=0,
            colour="orange",
            bad_from=0.5,
        ),
        graph(
            "From owned to held to used",
            f"In physical cards. {_ADDED}",
            "none",
            {"Owned": summed(owned), **{part: summed(products(part, _CHOSEN)) for part in ("Held", "Used")}},
            colours={"Owned": "#8e8e9e", **{part: COLOURS[part] for part in ("Held", "Used")}},
        ),
        graph(
            "Unmet demand",
            "Units that pending pods ask for, and that queues and quotas hold back, by pool, whatever products are chosen above.",
            "none",
            {"{{pool}} {{resource}}": f"{pending} > 0", "{{pool}} {{resource}}, queued": queued},
            empty="No pod is pending",
        ),
        grid(
            "By product",
            f"GPU-hours in the time range. Held is Used, Idle and Unmeasured together. {_PRICED}",
            [Label("product", "Product", 320)],
            [
                Value("Owned", hours(nodes(_CHOSEN, by="product"), "product"), "suffix: h", 1),
                *hour_columns("product", _CHOSEN),
                Value("Cost of held", _cost("Held"), decimals=2),
                Value("Cost of idle", _cost("Idle"), decimals=2, colour="yellow"),
            ],
            sort="-Owned",
            height=12,
        ),
        grid(
            "By namespace and product",
            f"GPU-hours in the time range. {_PRICED}",
            [Label("pod_namespace", "Namespace", 160, TO_TEAM), Label("product", "Product", 320)],
            [*hour_columns(by_namespace, _CHOSEN), Value("Cost of held", _cost("Held", by_namespace), decimals=2)],
            sort="-Held",
            height=13,
        ),
        grid(
            "Unmet demand by pool",
            "In units, whatever products are chosen above. Only what waited beyond the free units calls for more cards; "
            "the Fragmentation dashboard says why the rest waited. A pool that has no nodes is one that pods select, perhaps by mistake. gpuslice report gives advice.",
            [Label("pool", "Pool", 320, TO_POOL), Label("resource", "Resource", 240)],
            [
                Value("Unit-hours waited", f"{hours(pending, 'pool, resource')} > 0", "suffix: h", 1),
                Value(
                    "Of those, beyond what was free",
                    hours(f"({pending} - ({free} or 0 * {pending})) > 0", "pool, resource"),
                    "suffix: h",
                    1,
                    colour="red",
                ),
                Value("Unit-hours queued", hours(queued, "pool, resource"), "suffix: h", 1),
                Value("Most units waiting", f"max_over_time({pending}[$__range:$__interval]) > 0"),
            ],
            sort="-Unit-hours waited",
            height=8,
            empty="No pod was pending",
        ),
    ]
    return board(
        "capacity",
        "Capacity",
        __doc__,
        [label_variable("product", "node_gpus", "product")],
        panels,
        since="now-7d",
        refresh="",
    )

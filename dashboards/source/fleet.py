"""How many real cards stand behind the advertised units, and what are they doing?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from alerts.source.promql import POD, pod_utilization, slowdown
from dashboards.source.parts import TO_NODE, TO_POOL, Label, Value, board, figure, graph, grid, or_zero, read

_NODE = "node, resource"
_IDLE_BELOW = 0.01


def _cards(units: str) -> str:
    return f"({units}) * {read('node_gpus_per_unit', _NODE)}"


def _by_node(expression: str) -> str:
    return f"sum by (cluster, {_NODE}) ({expression})"


_ADVERTISED, _HELD, _FREE = (read(f"node_{kind}_units", _NODE) for kind in ("advertised", "held", "free"))
_OFF_DUTY = read("pool_node_info", "node", 'state!="available"')
_USABLE = f"({_FREE} unless on (cluster, node) {_OFF_DUTY} or 0 * {_FREE})"
_POOL = read("pool_node_info", "node, pool")
_POOL_RATIO = read("pool_fragmentation_ratio", "pool, resource")
_WITH_POOL = f"({_ADVERTISED} * 0 + on (cluster, node) group_left (pool) topk by (cluster, node) (1, {_POOL}))"
_RATIO = f"({_by_node(f'{_WITH_POOL} * on (cluster, pool, resource) group_left () {_POOL_RATIO}')})"
_HOLDERS = read("pod_held_gpus", f"{POD}, resource")
_USE = f"max by (cluster, {POD}) ({pod_utilization(lambda metric, by: read(metric, by, over='15m'))})"
_UNUSED_CLAIMS = _cards(_by_node(read("dra_unused_claim_units", f"{_NODE}, namespace, claim")))
_ON_POD = f"on (cluster, {POD})"

CARDS = _cards(_ADVERTISED)

# Each state's cards by node and resource, its colour, and its meaning. Together they add up to CARDS.
STATES = {
    "Busy": (
        _by_node(f"{_HOLDERS} and {_ON_POD} {_USE} >= {_IDLE_BELOW}"),
        "green",
        "Held by pods that used them in the last 15 minutes.",
    ),
    "Unmeasured": (
        _by_node(f"{_HOLDERS} unless {_ON_POD} {_USE}"),
        "purple",
        "Held where the driver gives no utilisation: MIG on A100, Orin, or a lost card.",
    ),
    "Held idle": (
        _by_node(f"{_HOLDERS} and {_ON_POD} {_USE} < {_IDLE_BELOW} or {_UNUSED_CLAIMS}"),
        "yellow",
        "Held by pods that did not use them in the last 15 minutes, or by claims that no pod uses.",
    ),
    "Stranded": (
        _cards(f"{_USABLE} * {_RATIO}"),
        "orange",
        "Free, but of no use to the pool's own pods: free cards times the fragmentation ratio.",
    ),
    "Unavailable": (
        _cards(f"clamp_min({_ADVERTISED} - {_HELD} - {_USABLE}, 0)"),
        "red",
        "Not held, and unhealthy or on a node that is cordoned or not Ready.",
    ),
    "Free": (_cards(f"{_USABLE} * (1 - {_RATIO}) or {_USABLE}"), "blue", "Free, and usable by the pool's own pods."),
}

_SHARING = read("node_resource_info", f"{_NODE}, sharing, product")
_WAY = f'label_replace({_SHARING}, "way", "$1", "sharing", "(.+)")'
for _way, _label, _pattern in (
    ("unknown", "sharing", ""),
    ("whole", "sharing", "none"),
    ("MPS", "sharing", "mps"),
    ("DRA", "resource", "[^/]*"),
    ("MIG", "resource", ".*/mig-.*"),
    ("MIG", "product", ".*MIG.*"),
):
    _WAY = f'label_replace({_WAY}, "way", "{_way}", "{_label}", "{_pattern}")'


def _split(label: str, carrier: str) -> list[Value]:
    def summed(expression: str) -> str:
        return f"sum by (cluster, {label}) (({expression}) * on (cluster, {_NODE}) group_left ({label}) {carrier})"

    states = [
        Value(name, summed(f"{cards} or 0 * {CARDS}"), decimals=1, colour=colour)
        for name, (cards, colour, _) in STATES.items()
    ]
    return [Value("GPUs", summed(CARDS), decimals=1), *states]


def build() -> Dashboard:
    totals = {name: or_zero(f"sum({cards})", CARDS) for name, (cards, _, _) in STATES.items()}
    per_resource = "sum by (cluster, resource) ({})".format
    per_node = "sum by (cluster, node) ({})".format
    panels = [
        figure(
            "Physical GPUs",
            "The cards behind the advertised units. MIG slices that are in no device are left out.",
            f"sum({CARDS})",
            decimals=1,
            width=6,
        ),
        *(
            figure(name, meaning, totals[name], decimals=1, colour=colour, width=3)
            for name, (_, colour, meaning) in STATES.items()
        ),
        graph(
            "Cards by state",
            "The figures above, over time.",
            "none",
            totals,
            stacked=True,
            colours={name: state[1] for name, state in STATES.items()},
            width=14,
        ),
        grid(
            "Units and the cards behind them",
            "Units of different resources cannot be added. Cards can.",
            [Label("resource", "Resource", 220)],
            [
                Value("Units", per_resource(_ADVERTISED)),
                Value("Held", per_resource(_HELD)),
                Value("GPUs", per_resource(CARDS), decimals=1),
            ],
            sort="-Units",
            width=10,
        ),
        grid(
            "By pool",
            "In physical cards. Needs the cluster exporter.",
            [Label("pool", "Pool", 340, TO_POOL)],
            _split("pool", _WITH_POOL),
            sort="-GPUs",
            height=11,
        ),
        grid(
            "By way of sharing",
            "In physical cards.",
            [Label("way", "Sharing", 340)],
            _split("way", f"topk by (cluster, {_NODE}) (1, {_WAY})"),
            sort="-GPUs",
            height=8,
        ),
        grid(
            "Nodes",
            "The slowdown is that of the node's most contended device. It is absent where the probe does not run.",
            [Label("node", "Node", link=TO_NODE)],
            [
                Value("GPUs", per_node(CARDS), decimals=1),
                Value(
                    "Held",
                    f"{per_node(_cards(_HELD))} / {per_node(CARDS)}",
                    "percentunit",
                    0,
                    colour="blue",
                    gauge=True,
                ),
                Value(
                    "Utilisation",
                    f"avg by (cluster, node) ({read('device_utilization_ratio', 'node, uuid')})",
                    "percentunit",
                    0,
                    colour="green",
                    gauge=True,
                ),
                Value(
                    "Slowdown",
                    f"""max by (cluster, node) ({slowdown("$__rate_interval", 'cluster=~"$cluster"')})""",
                    "suffix:×",
                    1,
                ),
                Value("Lost cards", per_node(read("device_lost", "node, uuid")), colour="red"),
            ],
            sort="Node",
            height=16,
        ),
    ]
    return board("fleet", "Fleet", __doc__, [], panels)

"""How many real cards stand behind the advertised units, and what are they doing?"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from grafana_foundation_sdk.models.dashboard import Dashboard

from alerts.source.fleet import LEDGER, PARTS, free_in_pools, in_pool, parts
from alerts.source.promql import selector
from dashboards.source.cards import nodes, summed
from dashboards.source.parts import CLUSTER, TO_NODE, TO_POOL, Label, Value, board, figure, graph, grid, or_zero, read


class _State(NamedTuple):
    title: str
    colour: str
    meaning: str


_NODE = "node, resource"
_POOL = in_pool(CLUSTER)
_EVERY_NODE = selector("node_gpus", CLUSTER, 'state=~"free|not_offered"')
"""A node that has any series of cards has one of these."""
_RAW_ROW = "History from before the recording rules (slow on a large fleet)"
_NO_RECORDS = "Needs gpuslice's recording rules. The last row does without them."

# These are the words of `gpuslice usage`, each with the matcher for its series.
_STATES = {
    _State("Held", "blue", "What pods and claims hold, whether they use it or not."): 'state=~"held|unused_claim"',
    _State("Free", "green", "What the scheduler could still hand out."): 'state="free"',
    _State(
        "Unavailable", "red", "Not held, and unhealthy or on a node that is cordoned, not Ready or under pressure."
    ): 'state="unavailable"',
    _State(
        "Not offered", "#8e8e9e", "MIG slices that are in no device, and cards that their node does not advertise."
    ): 'state="not_offered"',
}
# In the order of Parts.
_PARTS = (
    _State("Held, in use", "blue", "Held by pods that used them in the last 15 minutes."),
    _State("Held, idle", "yellow", "Held by pods that did not use them in the last 15 minutes."),
    _State(
        "Held, unmeasured",
        "purple",
        "Held where there is no utilisation: on Orin, on a lost card, or with MIG on A100 and no dcgm-exporter.",
    ),
    _State("Held, no pod", "#c9a66b", "Held by DRA claims that no pod uses."),
    _State(
        "Free, stranded",
        "orange",
        "Free, but of no use to the pool's own pods: free cards times the fragmentation ratio.",
    ),
    _State("Free, usable", "green", "Free, and usable by the pool's own pods."),
)


def _states(by: str = "") -> dict[_State, str]:
    return {state: nodes(matcher, by=by) for state, matcher in _STATES.items()}


def _of_parts(expressions: Iterable[str]) -> dict[_State, str]:
    return dict(zip(_PARTS, expressions, strict=True))


def _totals(cards: dict[_State, str]) -> dict[_State, str]:
    """Every node has the last part, if only with 0, and its query has no room for more."""
    return {
        state: summed(own) if state == _PARTS[-1] else or_zero(summed(own), _EVERY_NODE) for state, own in cards.items()
    }


def _recorded(record: str, *matchers: str) -> str:
    own = f"sum(max by (cluster, state) ({record}{{{', '.join((CLUSTER, *matchers))}}}))"
    return or_zero(own, f"{LEDGER}{{{CLUSTER}}}")


def _figures(cards: dict[_State, str], width: int) -> list[Any]:
    return [
        figure(state.title, state.meaning, total, decimals=1, colour=state.colour, width=width)
        for state, total in _totals(cards).items()
    ]


def _history(title: str, description: str, totals: dict[_State, str], width: int, empty: str = "No data") -> Any:
    queries, colours = (
        {state.title: own for state, own in totals.items()},
        {state.title: state.colour for state in totals},
    )
    return graph(title, description, "none", queries, stacked=True, colours=colours, width=width, empty=empty)


def _columns(cards: dict[_State, str]) -> list[Value]:
    return [Value(state.title, f"{own} > 0", decimals=1, colour=state.colour) for state, own in cards.items()]


def _parts_by_pool() -> Iterable[str]:
    *held, _, _ = parts("")
    free = (free_in_pools(CLUSTER, stranded=stranded) for stranded in (True, False))
    return (summed(cards, "pool") for cards in (*(f"({cards}) * {_POOL}" for cards in held), *free))


def _closer_look() -> list[Any]:
    return [
        *_figures(_of_parts(parts(CLUSTER)), 4),
        _history(
            "Held and free cards", "The figures above, over time.", _of_parts(map(_recorded, PARTS)), 24, _NO_RECORDS
        ),
        grid(
            "Held and free cards by pool",
            "In physical cards. Needs the cluster exporter.",
            [Label("pool", "Pool", 340, TO_POOL)],
            _columns(_of_parts(_parts_by_pool())),
            sort="Pool",
            height=14,
        ),
    ]


def _raw_history() -> list[Any]:
    raw = "It is worked out from each node's and pod's series, so it reaches as far back as they do."
    return [
        _history("Cards by state, from the raw series", raw, _totals(_states()), 12),
        _history("Held and free cards, from the raw series", raw, _totals(_of_parts(parts(CLUSTER))), 12),
    ]


def _health() -> list[Any]:
    return [
        figure(
            "Sources down",
            "Sources that an exporter cannot read. What they would give is missing above.",
            f"sum(1 - {read('source_up', 'node, source')})",
            colour="red",
            bad_from=1,
            width=8,
        ),
        figure(
            "Oldest analysis",
            "How long the oldest change has waited to be shown, on any exporter.",
            f"max({selector('analysis_age_seconds', CLUSTER)})",
            unit="s",
            decimals=0,
            colour="red",
            bad_from=60,
            width=8,
        ),
        figure(
            "Optional kinds not read",
            "Kinds of object that the cluster exporter cannot read. gpuslice doctor says which, and what that costs.",
            f"sum(1 - {read('optional_kind_readable', 'kind')})",
            width=8,
        ),
    ]


def build() -> Dashboard:
    advertised, held = (read(f"node_{kind}_units", _NODE) for kind in ("advertised", "held"))
    cards, held_cards = summed(nodes(), "node"), summed(nodes('state=~"held|unused_claim"'), "node")
    panels = [
        figure(
            "Physical GPUs",
            "Every card on a node. The four states beside it add up to this.",
            summed(nodes()),
            decimals=0,
        ),
        *_figures(_states(), 5),
        _history(
            "Cards by state",
            "The figures above, over time. For the time before the recording rules were loaded, open the last row.",
            {state: _recorded(LEDGER, matcher) for state, matcher in _STATES.items()},
            13,
            _NO_RECORDS,
        ),
        grid(
            "Units and the cards behind them",
            "Units of different resources cannot be added. Cards can. A MIG device is a part of a card.",
            [Label("resource", "Resource", 220)],
            [
                Value("Units", summed(advertised, "resource")),
                Value("Held", summed(held, "resource")),
                Value("Cards", summed(nodes('state!="not_offered"'), "resource"), decimals=1),
            ],
            sort="-Units",
            width=11,
        ),
        grid(
            "By pool",
            "In physical cards. Needs the cluster exporter. A node that advertises no GPU is in no pool.",
            [Label("pool", "Pool", 340, TO_POOL)],
            [
                Value("GPUs", summed(f"{nodes()} * {_POOL}", "pool"), decimals=0),
                *_columns({state: summed(f"{own} * {_POOL}", "pool") for state, own in _states().items()}),
            ],
            sort="-GPUs",
            height=14,
        ),
        grid(
            "By way of sharing",
            "In physical cards.",
            [Label("way", "Sharing", 340)],
            [
                Value("GPUs", summed(nodes(by="way"), "way"), decimals=0),
                *_columns({state: summed(own, "way") for state, own in _states("way").items()}),
            ],
            sort="-GPUs",
            height=9,
        ),
        grid(
            "Nodes",
            "Contended counts the devices on which contention is likely, and the slowdown is the worst device's. Both are absent where the probe does not run.",
            [Label("node", "Node", link=TO_NODE)],
            [
                Value("GPUs", cards, decimals=0),
                Value("Held", f"{held_cards} / {cards}", "percentunit", 0, colour="blue", gauge=True),
                Value(
                    "Utilisation",
                    f"avg by (cluster, node) ({read('device_utilization_ratio', 'node, uuid')})",
                    "percentunit",
                    0,
                    colour="green",
                    gauge=True,
                ),
                Value(
                    "Contended",
                    summed(read("probe_contention", "node, uuid", 'level="likely"'), "node"),
                    colour="red",
                ),
                Value("Slowdown", read("probe_slowdown_ratio", "node"), "suffix:×", 1),
                Value("Lost cards", summed(read("device_lost", "node, uuid"), "node"), colour="red"),
            ],
            sort="Node",
            height=18,
        ),
        *_health(),
    ]
    rows = {"Held and free cards: in use, idle or stranded": _closer_look(), _RAW_ROW: _raw_history()}
    return board("fleet", "Fleet", __doc__, [], panels, rows=rows)

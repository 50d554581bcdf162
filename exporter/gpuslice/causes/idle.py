"""Why each of the cluster's idle cards is of no use to a pod that waits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from gpuslice.causes.case import Case
from gpuslice.cluster.device_sources import claimed_on
from gpuslice.cluster.ledger import CardState
from gpuslice.cluster.node_cards import node_cards
from gpuslice.cluster.node_sets import Levels, NodeSet, union
from gpuslice.cluster.not_advertising import nodes_not_advertising
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.supplies import ledger_of
from gpuslice.cluster.units import count_usage
from gpuslice.model.nodes import Node
from gpuslice.scheduling.filters.refusal import Filter

_PARTS = 6720
"""Cards are added up in so many parts, which the usual numbers of replicas and MIG slices divide."""


class IdleReason(StrEnum):
    """The values are public. A card has the first that applies."""

    NOT_ADVERTISING = "not_advertising"
    NOT_OFFERED = "not_offered"
    UNUSED_CLAIM = "unused_claim"
    OTHER_RESOURCE = "other_resource"
    SELECTOR = "selector"
    TAINT = "taint"
    UNAVAILABLE = "unavailable"
    TOO_FEW = "too_few"
    CPU_MEMORY = "cpu_memory"
    POD_AFFINITY = "pod_affinity"
    SPREAD = "spread"
    VOLUME = "volume"
    HOST_PORT = "host_port"
    GATED = "gated"
    GANG = "gang"
    OTHER = "other"


_BY_FILTER = {
    Filter.SELECTOR: IdleReason.SELECTOR,
    Filter.TAINT: IdleReason.TAINT,
    Filter.UNAVAILABLE: IdleReason.UNAVAILABLE,
    Filter.UNITS: IdleReason.TOO_FEW,
    Filter.RESOURCES: IdleReason.CPU_MEMORY,
    Filter.POD_AFFINITY: IdleReason.POD_AFFINITY,
    Filter.SPREAD: IdleReason.SPREAD,
    Filter.VOLUME: IdleReason.VOLUME,
    Filter.HOST_PORT: IdleReason.HOST_PORT,
}


class Idle(NamedTuple):
    reason: IdleReason
    gpus: float


class _Stock(NamedTuple):
    """The cards of one resource that are in one state, over all nodes."""

    resource: str
    state: CardState
    nodes: NodeSet
    parts: Levels
    total: int


@dataclass(frozen=True, eq=False)
class IdleAccount:
    """All that it takes to account for the idle cards. The sums wait until they are shown, in any thread."""

    stocks: Sequence[_Stock]
    not_advertising: NodeSet
    drivers: Collection[str]
    resource: str
    offering: NodeSet
    advertising: NodeSet
    refused: Mapping[Filter, NodeSet]
    is_gated: bool

    @cached_property
    def by_reason(self) -> tuple[Idle, ...]:
        """The most first."""
        parts: Counter[IdleReason] = Counter()
        for stock in self.stocks:
            left, amount = stock.nodes, stock.total
            for reason, nodes in self._reasons(stock):
                if here := left & nodes:
                    own = amount if here == left else stock.parts.total(here)
                    parts[reason] += own
                    left, amount = left ^ here, amount - own
                    if not left:
                        break
        ranked = sorted(parts.items(), key=lambda item: (-item[1], item[0]))
        return tuple(Idle(reason, gpus) for reason, n in ranked if (gpus := round(n / _PARTS, 2)))

    def _reasons(self, stock: _Stock) -> Iterator[tuple[IdleReason, NodeSet]]:
        """The last that it gives covers all nodes."""
        everywhere = stock.nodes
        if stock.state is CardState.NOT_OFFERED:
            yield IdleReason.NOT_ADVERTISING, self.not_advertising
            yield IdleReason.NOT_OFFERED, everywhere
        elif stock.state is CardState.UNUSED_CLAIM:
            yield IdleReason.UNUSED_CLAIM, everywhere
        elif stock.resource == self.resource:
            yield IdleReason.SELECTOR, ~self.offering  # Its claims select none of the devices there.
        elif stock.resource in self.drivers:
            # A device class can serve what it asks for, on the nodes that do not advertise that.
            yield IdleReason.OTHER_RESOURCE, ~self.offering | self.advertising
        else:
            yield IdleReason.OTHER_RESOURCE, everywhere
        for rule, reason in _BY_FILTER.items():
            is_broken = rule is Filter.UNAVAILABLE and stock.state is CardState.UNAVAILABLE
            yield reason, everywhere if is_broken else self.refused.get(rule, 0)
        yield IdleReason.GATED if self.is_gated else IdleReason.OTHER, everywhere


class IdleCards:
    """For one moment of a cluster. Nothing is counted until a pod waits."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._accounts: dict[Hashable, IdleAccount] = {}

    @cached_property
    def _stocks(self) -> list[_Stock]:
        state = self._state
        groups: dict[tuple[str, CardState], list[tuple[int, NodeSet]]] = defaultdict(list)
        for own, nodes in state.groups("idle cards", lambda node: tuple(_idle_on(state, node))).items():
            for resource, card_state, parts in own:
                groups[resource, card_state].append((parts, nodes))
        found = []
        for key, amounts in groups.items():
            levels, nodes = Levels.of_groups(state.nodes.all, amounts), union(nodes for _, nodes in amounts)
            found.append(_Stock(*key, nodes, levels, levels.total(nodes)))
        return found

    @cached_property
    def _not_advertising(self) -> NodeSet:
        return nodes_not_advertising(self._state)

    def account(self, case: Case) -> IdleAccount:
        """Pods that the same filters keep from the same nodes share one, whatever their sizes."""
        gpus, state, refused, is_gated = case.gpus, self._state, case.verdict.refused, bool(case.request.pod.spec.gates)
        key = gpus.resource, gpus.offering, is_gated, *refused.items()
        if (found := self._accounts.get(key)) is None:
            found = self._accounts[key] = IdleAccount(
                self._stocks,
                self._not_advertising,
                state.resources.drivers,
                gpus.resource,
                gpus.offering,
                state.advertised(gpus.resource).at_least(1),
                refused,
                is_gated,
            )
        return found


def _idle_on(state: ClusterState, node: Node) -> Iterator[tuple[str, CardState, int]]:
    pods = [pod for pod in state.pods.on_node[node.name] if pod.may_use_devices]
    usage = count_usage(node, pods, state.resources)
    ledger = ledger_of(node, usage, node_cards(state, node) if usage.nodes else None, claimed_on(state, node))
    found = [(name, each, gpus) for name, own in ledger.states.items() for each, gpus in own.items()]
    for resource, card_state, gpus in (*found, ("", CardState.NOT_OFFERED, ledger.not_offered or 0)):
        if card_state is not CardState.HELD and (parts := round(gpus * _PARTS)):
            yield resource, card_state, parts

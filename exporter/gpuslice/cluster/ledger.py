"""The card ledger. On each node, held + free + unavailable + not offered are its physical cards.

Every command and metric takes its cards from `balance`. They differ only in what they know to give it: the API server
tells of units and labels, and a node's own exporter also knows which device each pod is on.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from gpuslice.cluster.matching import is_available
from gpuslice.model.frozen import frozen
from gpuslice.model.nodes import Node
from gpuslice.model.pods import PodRef

ROUNDING = 1e-6


class CardState(StrEnum):
    HELD = "held"
    UNUSED_CLAIM = "unused_claim"
    FREE = "free"
    UNAVAILABLE = "unavailable"
    NOT_OFFERED = "not_offered"


class Supply(NamedTuple):
    """The cards behind one resource of one node."""

    resource: str
    product: str
    sharing: str
    gpus: float | None
    """None if the size of its units is unknown."""
    on_offer: float = 0
    """The most of them that the scheduler could still hand out, if the node were available."""
    uncarved: float = 0
    """The part of them that its held partitions leave, and that no other partition fits into."""


@frozen
class Holding:
    """What a pod would have of the cards if nobody else had any."""

    pod: PodRef | None
    """None for a claim that no pod uses."""
    resource: str
    gpus: float | None
    source: str | None
    """The resource that offers its devices today, if any does. After a rename it is not the one that the pod holds."""
    device: str = ""
    device_gpus: float = 0


@frozen
class Ledger:
    node: str
    cards: int | None
    supplies: Mapping[str, Supply]
    states: Mapping[str, Mapping[CardState, float]]
    """By resource, for those whose cards are known."""
    not_offered: float | None
    pods: Mapping[tuple[PodRef, str], float]
    """By pod and resource, where that is known."""

    def total(self, *states: CardState) -> float | None:
        if self.not_offered is None:
            return None
        return sum([own.get(state, 0) for own in self.states.values() for state in states])


def balance(node: Node, supplies: Sequence[Supply], holds: Iterable[Holding], cards: int | None) -> Ledger:
    """`cards` is how many the node is known to have. It may have more, but not fewer."""
    holds = list(holds)
    by_source: dict[str | None, list[Holding]] = defaultdict(list)
    for hold in _within_devices(holds):
        by_source[hold.source].append(hold)

    states: dict[str, dict[CardState, float]] = {}
    settled: list[Holding] = []
    offered, available = 0.0, is_available(node)
    for supply in supplies:
        if supply.gpus is None:
            continue
        own = _within(supply.gpus - supply.uncarved, by_source.pop(supply.resource, []))
        spare = max(0.0, supply.gpus - supply.uncarved - _total(own))
        free = min(spare, supply.on_offer) if available else 0.0
        states[supply.resource] = {CardState.HELD: 0.0, CardState.FREE: free, CardState.UNAVAILABLE: spare - free}
        settled += own
        offered += supply.gpus - supply.uncarved

    # Pods can keep devices that nothing offers any more, as when a device plugin has been gone for a while.
    kept = [hold for own in by_source.values() for hold in own]
    is_sized = len(states) == len(supplies)
    if cards and is_sized:
        kept = _within(max(0.0, cards - offered), kept)
    counted = offered + _total(kept)

    pods: dict[tuple[PodRef, str], float] = defaultdict(float)
    for hold in (*settled, *kept):
        if hold.pod:
            pods[hold.pod, hold.resource] += hold.gpus or 0
        if (account := states.get(hold.resource)) is not None:
            state = CardState.HELD if hold.pod else CardState.UNUSED_CLAIM
            account[state] = account.get(state, 0) + (hold.gpus or 0)
    unknown = {(hold.pod, hold.resource) for hold in holds if hold.gpus is None}
    if is_sized:
        # Cards come whole, so what the units leave of the last one counts even where nothing tells their number.
        cards = max(cards or 0, math.ceil(counted - ROUNDING))
    return Ledger(
        node.name,
        cards,
        {supply.resource: supply for supply in supplies},
        states,
        max(0.0, (cards or 0) - counted) if is_sized else None,
        {key: gpus for key, gpus in pods.items() if key not in unknown},
    )


def _total(holds: Iterable[Holding]) -> float:
    return sum([hold.gpus or 0 for hold in holds])


def _shrunk(room: float, holds: list[Holding]) -> list[Holding]:
    """Pods that together hold more than there is, as after a cut in replicas, share it in proportion."""
    total = _total(holds)
    if total <= room + ROUNDING:
        return holds
    return [
        Holding(
            each.pod, each.resource, each.gpus and each.gpus * room / total, each.source, each.device, each.device_gpus
        )
        for each in holds
    ]


def _within_devices(holds: list[Holding]) -> list[Holding]:
    unplaced = [hold for hold in holds if not hold.device]
    if len(unplaced) == len(holds):
        return holds
    by_device: dict[str, list[Holding]] = defaultdict(list)
    for hold in holds:
        if hold.device:
            by_device[hold.device].append(hold)
    return [hold for own in by_device.values() for hold in _shrunk(own[0].device_gpus, own)] + unplaced


def _within(room: float, holds: list[Holding]) -> list[Holding]:
    """Those whose devices are known come first, and the others share what is left."""
    if _total(holds) <= room + ROUNDING:
        return holds
    placed = _shrunk(room, [hold for hold in holds if hold.device])
    return placed + _shrunk(max(0.0, room - _total(placed)), [hold for hold in holds if not hold.device])

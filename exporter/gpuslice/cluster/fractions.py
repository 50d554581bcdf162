"""Parts of cards: what a pod asks for, what a node has, and the role of a system that hands them out."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from gpuslice.cluster.units import holds
from gpuslice.model.admission import Json
from gpuslice.model.fractions import Card, CardWish, Promise
from gpuslice.model.frozen import frozen
from gpuslice.model.nodes import Node
from gpuslice.model.pods import DEFAULT_SCHEDULER, Pod, PodRef, PodSpec
from gpuslice.model.resources import GPU, FractionNames, GpuResources


class ContainerNeed(NamedTuple):
    """What one container needs of each of some distinct cards: so many MiB, or else that share of the memory."""

    cards: int
    memory: int = 0
    share: float = 1.0
    cores: int = 0

    def memory_of(self, total: int) -> int:
        return self.memory or int(round(total * self.share, 6))


@frozen
class CardRequest:
    system: "FractionSystem"
    resource: str
    parts: tuple[ContainerNeed, ...]
    wish: CardWish
    init_parts: tuple[ContainerNeed, ...] = ()
    """These run one at a time, before the rest."""
    is_plain: bool = False
    """It asks only for a count, and so could also run where cards are not shared this way."""

    @property
    def cards(self) -> int:
        return max([sum(part.cards for part in self.parts), *(part.cards for part in self.init_parts)])


UNSIZED = "unsized"
"""The mode of a card whose node has no memory label. Its memory is then counted in hundredths."""


class CardUse(NamedTuple):
    memory: int = 0
    cores: int = 0
    slots: int = 0

    def plus(self, other: "CardUse") -> "CardUse":
        return CardUse(self.memory + other.memory, self.cores + other.cores, self.slots + other.slots)


@frozen
class NodeCards:
    system: "FractionSystem"
    resource: str
    cards: tuple[Card, ...] = ()
    used: tuple[CardUse, ...] = ()
    holders: Mapping[PodRef, Mapping[int, CardUse]] = field(default_factory=dict)
    """By pod, and then by the card's position."""
    problems: Mapping[PodRef | None, str] = field(default_factory=dict)
    """Under None, the node's own. With any, what is free of each card is unknown."""
    unplaced: Mapping[PodRef, float] = field(default_factory=dict)
    """The cards' worth that a pod with a problem asks for, where that can be told."""

    @property
    def sum_is_known(self) -> bool:
        """What is free of all the cards together."""
        return self.problems.keys() <= self.unplaced.keys()

    @property
    def problem(self) -> str:
        return next((text if ref is None else f"for pod {ref}, {text}" for ref, text in self.problems.items()), "")

    def gpus(self, pod: PodRef) -> float | None:
        """The pod's share of the cards, by memory."""
        own = self.holders.get(pod)
        return (
            self.unplaced.get(pod)
            if own is None
            else sum(use.memory / self.cards[at].memory for at, use in own.items())
        )


Given = list[list[tuple[int, CardUse]]]
"""For each container in turn, the init containers first, the positions of its cards and what it uses of them."""


class FractionSystem(ABC):
    """The role of a scheduler that promises parts of cards."""

    name: str
    """The value of the `sharing` label."""
    title: str
    has_slots: bool
    """Its units are slots on cards. Otherwise they are whole cards, which reservation pods hold for the others."""
    packs = True
    """By default it fills one card before it takes another."""

    def own_resources(self, resources: GpuResources) -> Iterable[str]:
        """The names that it counts by card, and not by node."""
        return ()

    def passes_over(self, pod: Json, namespace_labels: Mapping[str, str]) -> str:
        """Why its webhook would not hand this new pod to its scheduler, if there is a reason."""
        return ""

    def wish(self, spec: PodSpec) -> CardWish:
        for each in spec.card_wishes:
            if each.system == self.name:
                return each
        return self._no_wish

    @cached_property
    def _no_wish(self) -> CardWish:
        return CardWish(self.name)

    @abstractmethod
    def request(self, spec: PodSpec, resources: GpuResources) -> CardRequest | None:
        """With its defaults filled in. For a spec that `asks_only_for_counts`, it must be plain or None."""

    @abstractmethod
    def is_at_work(self, node: Node, pods: Collection[Pod]) -> bool: ...

    @abstractmethod
    def cards(self, node: Node, pods: Sequence[Pod], resources: GpuResources) -> NodeCards | None:
        """Given the node's bound pods in order. None where it cannot use the node."""

    @abstractmethod
    def suits(self, request: CardRequest, card: Card) -> bool:
        """Whether the pod accepts this kind of card. Its UUID is looked at apart."""

    @abstractmethod
    def none_suits(self, request: CardRequest, products: Sequence[str]) -> str:
        """The sentence for a pod that accepts no card."""

    @abstractmethod
    def has_room_beside_memory(self, request: CardRequest, need: ContainerNeed, card: Card, used: CardUse) -> bool: ...

    @abstractmethod
    def promise(self, pod: Pod, request: CardRequest, cards: NodeCards, given: Given) -> tuple[Promise, list[Pod]]:
        """What it would write on the pod, and the reservation pods that it would make."""

    def unneeded(self, gone: Pod, pods: Collection[Pod]) -> list[Pod]:
        """Those of a node's pods that it deletes once this one has gone."""
        return []


@lru_cache(maxsize=4)
def own_resources(resources: GpuResources) -> frozenset[str]:
    systems = resources.integrations.every(FractionSystem)
    return frozenset(name for system in systems for name in system.own_resources(resources))


def asks_only_for_counts(spec: PodSpec, resources: GpuResources) -> bool:
    """A quick test that most pods pass: nothing in the spec is addressed to a system for parts of cards."""
    if spec.card_wishes or spec.scheduler != DEFAULT_SCHEDULER or resources.renamed:
        return False
    names = _names_for_parts(resources)
    return all(names.isdisjoint(each.requests) for each in spec.containers + spec.init_containers)


@lru_cache(maxsize=4)
def _names_for_parts(resources: GpuResources) -> frozenset[str]:
    return frozenset(chain(*resources.integrations.every(FractionNames))) - {GPU}


@lru_cache(maxsize=8192)
def card_request(spec: PodSpec, resources: GpuResources) -> CardRequest | None:
    """One that asks for parts comes before one that asks only for a count."""
    plain = None
    for system in resources.integrations.every(FractionSystem):
        request = system.request(spec, resources)
        if request and not request.is_plain:
            return request
        plain = plain or request
    return plain


def cards_of(
    node: Node, pods: Collection[Pod], resources: GpuResources, wanted: FractionSystem | None = None
) -> NodeCards | None:
    """None where no such system is at work, unless `wanted` could begin there."""
    systems = resources.integrations.every(FractionSystem)
    system = next((each for each in systems if each.is_at_work(node, pods)), wanted)
    return system.cards(node, sorted(filter(holds, pods), key=lambda pod: pod.ref), resources) if system else None


def node_cards_from(
    system: FractionSystem,
    resource: str,
    cards: tuple[Card, ...],
    holders: Mapping[PodRef, Mapping[int, CardUse]],
    problems: Mapping[PodRef | None, str],
    requests: Mapping[PodRef, CardRequest | None],
) -> NodeCards:
    used = [CardUse()] * len(cards)
    for own in holders.values():
        for at, use in own.items():
            used[at] = used[at].plus(use)
    worth = ((ref, _worth(requests[ref], cards)) for ref in problems if ref)
    unplaced = {ref: gpus for ref, gpus in worth if gpus is not None}
    return NodeCards(system, resource, cards, tuple(used), holders, problems, unplaced)


def _worth(request: CardRequest | None, cards: Sequence[Card]) -> float | None:
    """So many MiB are a known share only of cards that have one known size."""
    if request is None or request.wish.problem:
        return None
    sizes = {None if card.mode == UNSIZED else card.memory for card in cards}
    size = sizes.pop() if len(sizes) == 1 else None
    if size is None and any(need.memory for need in (*request.parts, *request.init_parts)):
        return None

    def gpus(need: ContainerNeed) -> float:
        return need.cards * min(1, need.memory_of(size) / size if size else need.share)

    return min(len(cards), max([sum(map(gpus, request.parts)), *map(gpus, request.init_parts)]))

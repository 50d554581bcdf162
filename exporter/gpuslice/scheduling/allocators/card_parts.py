"""The allocator for parts of cards."""

from collections.abc import Mapping
from dataclasses import field, replace

from gpuslice.cluster.fractions import (
    CardRequest,
    FractionSystem,
    asks_only_for_counts,
    card_request,
    cards_of,
)
from gpuslice.cluster.node_sets import NodeSet, union
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.work import Missing, Uncertainty
from gpuslice.model.causes import Cause, Finding
from gpuslice.model.frozen import frozen
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod
from gpuslice.model.resources import MigProfile
from gpuslice.scheduling.allocators import Asking, Availability, Hardware, card_fitting
from gpuslice.scheduling.allocators.card_counts import CardCounts, When
from gpuslice.scheduling.allocators.card_findings import card_too_small, free_memory, no_card_suits
from gpuslice.scheduling.allocators.whole_units import WholeUnits

_MOST_COPIES = 1000


def _by_system(state: ClusterState) -> Mapping[str, NodeSet]:
    return state.lasting(
        "registers", lambda: state.nodes.grouped(lambda node: node.register.system if node.register else "")
    )


def registered(state: ClusterState, system: FractionSystem) -> NodeSet:
    return _by_system(state).get(system.name, 0)


def for_fractions(state: ClusterState, pod: Pod) -> "Fractions | None":
    if asks_only_for_counts(pod.spec, state.resources) and not any(_by_system(state)):
        return None
    request = card_request(pod.spec, state.resources)
    if request is None or (request.is_plain and not registered(state, request.system)):
        return None
    return Fractions(state, request, WholeUnits(state, request.resource, request.cards) if request.is_plain else None)


@frozen
class Fractions:
    state: ClusterState = field(compare=False)
    request: CardRequest
    plugin: WholeUnits | None = None
    """For a pod that asks only for a count, on the nodes that the system does not have."""
    binds_copies = False

    @property
    def _cards(self) -> CardCounts:
        return CardCounts(self.state, self.request)

    def _by_plugin(self, node: Node) -> WholeUnits | None:
        return self.plugin if self.plugin and not self._cards.on(node) else None

    def _status(self, node: Node) -> int | Uncertainty:
        """How many cards it has, or why what is free of them is unknown."""
        if (found := self._cards.on(node)) is None:
            return 0
        if found.problem:
            return Uncertainty(Missing.CARDS, found.problem)
        if any(card.mode == "mig" for card in found.cards):
            return Uncertainty(Missing.CARDS, "cards are in the dynamic MIG mode, which gpuslice does not model")
        return len(found.cards)

    def _statuses(self) -> Mapping[int | Uncertainty, NodeSet]:
        return self.state.groups(("card status", self.request.system), self._status)

    def _usable(self) -> NodeSet:
        """The nodes whose cards its system could hand out. Their pods make no difference to that."""
        state, system = self.state, self.request.system

        def has_cards(node: Node) -> bool:
            found = cards_of(node, (), state.resources, None if system.has_slots else system)
            return bool(found and found.system is system and (found.cards or found.problem))

        return state.lasting(("usable by", system), lambda: state.nodes.where(has_cards))

    def asking(self, pod: Pod) -> Asking:
        by_plugin = self.plugin.asking(pod).offering if self.plugin else 0
        return Asking(self.request.resource, self.request.cards, self._usable() | by_plugin)

    def availability(self, pod: Pod) -> Availability:
        claimant = self.state.claimant(pod) if self.plugin else None
        return self.state.momentary((self, claimant), lambda: self._availability(pod))

    def _availability(self, pod: Pod) -> Availability:
        request, statuses, own = self.request, self._statuses(), self._usable()
        uncertainties = {status: nodes for status, nodes in statuses.items() if isinstance(status, Uncertainty)}
        if request.wish.problem:
            uncertainties = {Uncertainty(Missing.ANNOTATION, request.wish.problem): self.state.nodes.all}
        known = 0 if request.wish.problem else union(nodes for count, nodes in self._cards.counts().items() if count)
        largest = max((*request.init_parts, *request.parts))
        fits, if_healthy, if_empty = (self._cards.fitting(known, when) for when in When)
        # A pod whose cards are unknown can only take room away, so a node that is too full without it is not in doubt.
        too_full = known & ~fits
        uncertainties = {status: left for status, nodes in uncertainties.items() if (left := nodes & ~too_full)}
        fits &= ~union(uncertainties.values())
        free, empty = self._cards.takers(largest, When.NOW), self._cards.takers(largest, When.EMPTY)
        found = Availability(
            request.resource,
            request.cards,
            own,
            empty,
            free,
            fits,
            if_healthy,
            if_empty,
            0,
            (),
            uncertainties,
            False,
            True,
        )
        return _beside(found, self.plugin.availability(pod), own) if self.plugin else found

    def explain(self, cause: Cause, pod: Pod, nodes: NodeSet) -> Finding | None:
        gpus = self.availability(pod)
        match cause:
            case Cause.SELECTOR if not nodes & gpus.advertised.at_least(1):
                return no_card_suits(self.request, self._cards.likes(), nodes)
            case Cause.TOO_LARGE if not self.plugin and not nodes & gpus.fits_if_empty:
                return card_too_small(self.request, self._cards.likes(), nodes)
            case Cause.FRAGMENTATION:
                found = free_memory(self.request, self._cards.likes(), nodes)
                return found if found and found.is_scattered else None
            case Cause.SHORTAGE if not gpus.whole_units:
                return free_memory(self.request, self._cards.likes(), nodes)
        return None

    def count(self, pod: Pod, node: Node) -> int:
        if plugin := self._by_plugin(node):
            return plugin.count(pod, node)
        found = self._cards.on(node)
        if not found or not self.availability(pod).fits & self.state.nodes.one(node.name):
            return 0
        return card_fitting.copies(self.request, found.cards, found.used, _MOST_COPIES)

    def take(self, pod: Pod, node: Node) -> Pod:
        found = self._cards.on(node)
        if not found or not (given := card_fitting.allocate(self.request, found.cards, found.used)):
            return replace(pod, promise=None)
        promise, reservations = self.request.system.promise(pod, self.request, found, given)
        for reservation in reservations:
            self.state.put(replace(reservation, node=node.name))
        return replace(pod, promise=promise)

    def lacks(self, pod: Pod, node: Node) -> int:
        plugin = self._by_plugin(node)
        return plugin.lacks(pod, node) if plugin else 0

    def releases(self, holder: Pod) -> int:
        request = card_request(holder.spec, self.state.resources)
        return request.cards if request and not (holder.promise and holder.promise.reserves) else 0

    def is_sum(self, node: Node) -> bool:
        plugin = self._by_plugin(node)
        return plugin is not None and plugin.is_sum(node)

    def hardware(self, node: Node) -> frozenset[Hardware]:
        if plugin := self._by_plugin(node):
            return plugin.hardware(node)
        cards = found.cards if (found := self._cards.on(node)) else ()
        return frozenset(
            Hardware(card.product, self.request.system.name)
            for card in cards
            if self.request.system.suits(self.request, card)
        )

    def held(self, holder: Pod) -> frozenset[Hardware]:
        node = self.state.nodes.by_name.get(holder.node)
        found = self._cards.on(node) if node else None
        if not found:
            return self.plugin.held(holder) if self.plugin else frozenset()
        return frozenset(
            Hardware(found.cards[at].product, found.system.name) for at in found.holders.get(holder.ref, ())
        )

    def wanted_profiles(self, node: Node) -> list[MigProfile]:
        return []

    def free_profiles(self, node: Node) -> Mapping[str, int]:
        return {}


def _beside(found: Availability, plain: Availability, own: NodeSet) -> Availability:
    """The device plugin's word on every node but these."""
    return replace(
        found,
        offering=own | plain.offering,
        advertised=found.advertised.beside(plain.advertised, own),
        free=found.free.beside(plain.free, own),
        fits=found.fits | plain.fits & ~own,
        fits_if_healthy=found.fits_if_healthy | plain.fits_if_healthy & ~own,
        fits_if_empty=found.fits_if_empty | plain.fits_if_empty & ~own,
        shared=plain.shared & ~own,
        whole_units=True,
    )

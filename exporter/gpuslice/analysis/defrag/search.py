"""The fewest evictions that let pending pods run."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from gpuslice.analysis.defrag.eviction import EvictionRules, Objection, Objections
from gpuslice.analysis.defrag.homes import Homes
from gpuslice.analysis.defrag.sites import Occupant, Site, after, find_sites, least_moves, subsets
from gpuslice.analysis.defrag.trial import Seats, Trial, seat
from gpuslice.analysis.scheduling.binding import evict
from gpuslice.analysis.scheduling.filters import Verdict
from gpuslice.analysis.scheduling.request import request_of
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.analysis.units import size_of
from gpuslice.model.pods import Pod, PodRef

_EXACT_SHARE = 0.75
"""Of the time allowed. The rest is kept for a greedy plan."""


@dataclass(frozen=True, slots=True)
class Move:
    pod: Pod
    to: str


@dataclass(frozen=True, slots=True)
class Plan:
    seats: Seats = ()
    moves: tuple[Move, ...] = ()
    certain: bool = False

    @property
    def nodes(self) -> list[str]:
        """Those that it opens."""
        left = {move.pod.node for move in self.moves}
        seated = list(dict.fromkeys(node for _, node in self.seats))
        return [node for node in seated if node in left] or seated

    @property
    def node(self) -> str:
        return self.nodes[0]

    @property
    def cordoned(self) -> list[str]:
        """No moved pod may come back, or take room that a waiting pod needs."""
        return sorted({node for _, node in self.seats} | {move.pod.node for move in self.moves})


class _OutOfTimeError(Exception):
    pass


class Planner:
    """One pod gets a shortest plan. Several get their nodes one after another, each the cheapest that is left."""

    def __init__(
        self, state: ClusterState, waiting: Sequence[Pod], rules: EvictionRules, time_used: Callable[[], float]
    ) -> None:
        """`time_used` gives the share of the allowed time that has passed."""
        self._state, self._rules, self._time_used = state, rules, time_used
        self._waiting = sorted(waiting, key=lambda pod: size_of(pod.spec, state.resources), reverse=True)
        self._limit = _EXACT_SHARE
        self._best: Plan | None = None
        self._stuck: dict[PodRef, tuple[Objection, Pod]] = {}
        self._has_terms = any(p.spec.pod_affinity or p.spec.pod_anti_affinity or p.spec.spreads for p in waiting)
        self.objections = Objections(state, rules, waiting)
        self.homes = Homes(state, self._check_time, across_products=rules.permissions.across_products)
        self.conclusive = True
        """No shorter plan exists, or with no plan, none at all."""
        self.out_of_time = False

    @property
    def stuck(self) -> dict[Objection, list[Pod]]:
        """The pods that are in the way and cannot move."""
        found = defaultdict(list)
        for _, (objection, pod) in sorted(self._stuck.items()):
            found[objection].append(pod)
        return dict(found)

    def search(self) -> Plan | None:
        plan: Plan | None = Plan()
        for pod in self._waiting:
            if plan is not None:
                had_choice = bool(plan.seats)
                plan = self._extend(plan, pod)
                self.conclusive &= not had_choice or (plan is not None and len(plan.moves) <= 1)
        return plan

    def _check_time(self) -> None:
        if self._time_used() > self._limit:
            raise _OutOfTimeError

    def _extend(self, plan: Plan, pod: Pod) -> Plan | None:
        """The plan with a node for one more pod."""
        self._best, sites = None, self._sites(plan, pod)
        ranked = [(least, site) for site in sites if (least := least_moves(site.deficit, site.occupants)) is not None]
        ranked.sort(key=lambda each: each[0])
        try:
            if not self.out_of_time:
                self._search_exactly(plan, pod, ranked)
                return self._best
        except _OutOfTimeError:
            if self._best:  # Shorter plans are tried first, so this is a shortest one.
                return self._best
        self.conclusive, self.out_of_time, self._limit = False, True, 1.0
        with suppress(_OutOfTimeError):
            self._search_greedily(plan, pod, (site for _, site in ranked))
        return self._best

    def _sites(self, plan: Plan, pod: Pod) -> list[Site]:
        """As they would be once the plan so far has been carried out."""
        state = self._state
        uncordoned = state.lasting("uncordoned", lambda: state.nodes.where(lambda node: not node.cordoned))
        with state.fork():
            for move in plan.moves:
                evict(state, move.pod)
            seat(state, plan.seats)
            request = request_of(state, pod)
            free = Verdict(state, request).feasible & uncordoned
            for allocator in request.allocators:
                free &= ~allocator.availability(pod).replicas
            if not free:
                return list(find_sites(state, request, uncordoned))
            # A member that needs no move takes a node that is cordoned anyway, or else the one with the least to spare.
            free = free & state.nodes.named(plan.cordoned) or free
            for allocator in request.allocators:
                free = allocator.availability(pod).free.lowest(free)
            return list(find_sites(state, request, free))

    def _search_exactly(self, plan: Plan, pod: Pod, ranked: list[tuple[int, Site]]) -> None:
        """A site's occupants are looked into only once its lower bound comes up."""
        movable: dict[str, Site | None] = {}
        for size in range(max((len(site.occupants) for _, site in ranked), default=0) + 1):
            for least, site in ranked:
                if least > size:
                    break
                if site.node not in movable:
                    movable[site.node] = self._movable(plan, pod, site)
                if (found := movable[site.node]) and size <= len(found.occupants):
                    for pods in subsets(found, size, self._kind, self._check_time):
                        self._consider(plan, pod, site.node, pods)
                if self._best and not size:
                    return
            if self._best:
                return

    def _search_greedily(self, plan: Plan, pod: Pod, sites: Iterable[Site]) -> None:
        for site in sites:
            self._check_time()
            if not (found := self._movable(plan, pod, site)):
                continue
            deficit = found.deficit
            chosen: list[Pod] = []
            for each in sorted(found.occupants, key=self._urgency, reverse=True):
                helps = each.must_go or after(deficit, each) != deficit
                if not helps and not found.is_sum and not deficit:
                    helps = not self._opens(plan, pod, site.node, chosen)
                if helps and self._rules.within_budgets([*chosen, each.pod]):
                    deficit = after(deficit, each)
                    chosen.append(each.pod)
            if not deficit:
                self._consider(plan, pod, site.node, chosen)
            if self._best:
                return

    def _urgency(self, occupant: Occupant) -> tuple[int, ...]:
        return occupant.must_go, *size_of(occupant.pod.spec, self._state.resources)

    def _movable(self, plan: Plan, pod: Pod, site: Site) -> Site | None:
        """The site with only the occupants that can move, the least missed first. None if those are not enough."""
        self._check_time()
        occupants, held = [], False
        for each in site.occupants:
            if objection := self.objections.to(each.pod) or self.homes.objection(each.pod):
                self._stuck[each.pod.ref] = objection, each.pod
                held |= each.must_go
            else:
                occupants.append(each)
        if held or least_moves(site.deficit, occupants) is None:
            return None
        if not site.is_sum and not self._opens(plan, pod, site.node, [each.pod for each in occupants]):
            return None
        return replace(site, occupants=sorted(occupants, key=lambda each: (self._loss([each.pod]), each.pod.ref)))

    def _opens(self, plan: Plan, pod: Pod, node: str, pods: Sequence[Pod]) -> bool:
        with self._state.fork():
            for leaving in (*(move.pod for move in plan.moves), *pods):
                evict(self._state, leaving)
            return seat(self._state, (*plan.seats, (pod, node)))

    def _kind(self, pod: Pod) -> Hashable:
        """Pods of one kind on one node are interchangeable in a plan."""
        if not self.homes.is_plain(pod) or self._has_terms:
            return pod.ref if pod.claims or pod.volumes else (pod.spec, pod.namespace, tuple(pod.labels.items()))
        return pod.spec, self._rules.budgets(pod)

    def _loss(self, pods: Sequence[Pod]) -> tuple[float, ...]:
        """Lower is better: pods whose rules can be checked, whole workloads, low priority, and then young pods."""
        priorities = [pod.spec.priority for pod in pods]
        unsure = any(self.homes.of(pod).unmodelled or self.homes.of(pod).unchecked for pod in pods)
        degraded = any(map(self.objections.workloads.is_degraded, pods))
        return unsure, degraded, max(priorities, default=0), sum(priorities), -sum(pod.created or 0 for pod in pods)

    def _rank(self, plan: Plan) -> tuple[float, ...]:
        return len(plan.moves), not plan.certain, *self._loss([move.pod for move in plan.moves])

    def _consider(self, plan: Plan, waiting: Pod, node: str, leaving: Sequence[Pod]) -> None:
        pods = [*(move.pod for move in plan.moves), *leaving]
        if self._best and self._rank(self._best) <= (len(pods), False, *self._loss(pods)):
            return
        if not self._rules.within_budgets(pods):
            return
        pods.sort(key=lambda pod: size_of(pod.spec, self._state.resources), reverse=True)
        found = Plan((*plan.seats, (waiting, node)), tuple(Move(pod, "") for pod in pods))
        trial = Trial(self._state, self.homes, self._check_time, found.seats, self._state.nodes.named(found.cordoned))
        if (homes := trial.predict(pods)) is None:
            return
        found = replace(found, moves=tuple(map(Move, pods, homes)))
        self._best = self._best or found  # It is kept if the time ends below.
        is_last = len(found.seats) == len(self._waiting)
        self._best = min(self._best, replace(found, certain=not is_last or trial.always_works(pods)), key=self._rank)

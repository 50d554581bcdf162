"""The fewest evictions from one node that let a pending pod run there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from gpuslice.analysis.defrag.eviction import EvictionRules
from gpuslice.analysis.defrag.rehoming import Rehoming
from gpuslice.analysis.scheduling.placement import Board, whole_request
from gpuslice.analysis.units import gpu_request
from gpuslice.model.pods import Pod
from gpuslice.model.quantity import Amounts

NO_HOME = "no other node has room for it"

_EXACT_SHARE = 0.75
"""Of the time allowed. The rest is kept for a greedy plan."""


@dataclass(frozen=True, slots=True)
class Move:
    pod: Pod
    to: str


@dataclass(frozen=True, slots=True)
class Plan:
    node: str
    moves: tuple[Move, ...]
    certain: bool
    """Every moved pod finds a place, whatever the scheduler chooses."""


@dataclass(frozen=True, slots=True)
class Search:
    plan: Plan | None
    conclusive: bool
    """No shorter plan exists, or with no plan, none at all."""
    stuck: dict[str, list[Pod]]
    """The pods that are in the way and cannot move, by the reason."""


class _OutOfTimeError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _Site:
    """A node that could be opened."""

    node: str
    deficit: Amounts
    groups: list[list[Pod]]
    """Its movable pods. Those in a group are interchangeable, and the least missed come first."""
    least_moves: int


def find_plan(board: Board, pod: Pod, rules: EvictionRules, time_used: Callable[[], float]) -> Search:
    """`time_used` gives the share of the allowed time that has passed."""
    return _Planner(board, pod, rules, time_used).search()


def _loss(pods: Sequence[Pod]) -> tuple[float, ...]:
    """Lower is better: pods whose rules we can check, then low priority, then young."""
    priorities = [pod.spec.priority for pod in pods]
    unchecked = any(pod.spec.unmodelled for pod in pods)
    return unchecked, max(priorities), sum(priorities), -sum(pod.created or 0 for pod in pods)


def _after(deficit: Amounts, pod: Pod, count: int = 1) -> Amounts:
    request = whole_request(pod.spec)
    return {name: left for name, amount in deficit.items() if (left := amount - count * request.get(name, 0)) > 0}


def _least_moves(deficit: Amounts, pods: Sequence[Pod]) -> int | None:
    """A lower bound, or None if moving them all is not enough."""
    requests, least = [whole_request(pod.spec) for pod in pods], 0
    for name, amount in deficit.items():
        freed = accumulate(sorted((request.get(name, 0) for request in requests), reverse=True))
        count = next((count for count, total in enumerate(freed, 1) if total >= amount), None)
        if count is None:
            return None
        least = max(least, count)
    return least


class _Planner:
    def __init__(self, board: Board, pod: Pod, rules: EvictionRules, time_used: Callable[[], float]) -> None:
        self._board, self._pod, self._rules, self._time_used = board, pod, rules, time_used
        self._limit = _EXACT_SHARE
        self._homes = Rehoming(board, self._check_time)
        self._stuck: dict[str, list[Pod]] = defaultdict(list)
        self._sites: list[_Site] = []
        self._best: Plan | None = None

    def search(self) -> Search:
        surveyed = False
        try:
            self._survey()
            surveyed = True
            self._search_exactly()
            conclusive = True
        except _OutOfTimeError:
            # Shorter plans are tried first, so any plan found is a shortest one.
            conclusive = surveyed and self._best is not None
            if not conclusive:
                self._search_greedily()
        return Search(self._best, conclusive, dict(self._stuck))

    def _check_time(self) -> None:
        if self._time_used() > self._limit:
            raise _OutOfTimeError

    def _survey(self) -> None:
        need, request = self._board.need(self._pod), whole_request(self._pod.spec)
        for node in self._board.candidates(need.constraints, need.asks[0].supply).available:
            self._check_time()
            if any(node.allocatable.get(name, 0) < amount for name, amount in request.items()):
                continue
            room = self._board.room(node.name)
            deficit = {name: amount - room[name] for name, amount in request.items() if amount > room[name]}
            groups: dict[object, list[Pod]] = defaultdict(list)
            for pod in sorted(self._board.pods_on.get(node.name, ()), key=lambda pod: (_loss([pod]), pod.ref)):
                if _after(deficit, pod) == deficit:
                    continue
                if objection := self._rules.objection(pod) or (not self._homes.has_a_home(pod) and NO_HOME):
                    self._stuck[objection].append(pod)
                else:
                    groups[pod.spec, self._rules.budgets(pod)].append(pod)
            if least := _least_moves(deficit, [pod for group in groups.values() for pod in group]):
                self._sites.append(_Site(node.name, deficit, list(groups.values()), least))

    def _search_exactly(self) -> None:
        sizes = [sum(map(len, site.groups)) for site in self._sites]
        for moves in range(1, max(sizes, default=0) + 1):
            for site, size in zip(self._sites, sizes, strict=True):
                if site.least_moves <= moves <= size:
                    for pods in self._subsets(site.groups, site.deficit, moves):
                        self._consider(site.node, pods)
            if self._best:
                return

    def _subsets(self, groups: list[list[Pod]], deficit: Amounts, size: int) -> Iterator[list[Pod]]:
        """The sets of exactly this many pods that cover the deficit, taking from the front of each group."""
        self._check_time()
        if not deficit or not size:
            if not deficit and not size:
                yield []
            return
        least = _least_moves(deficit, [pod for group in groups for pod in group[:size]])
        if least is None or least > size:
            return
        first = groups[0]
        for count in range(min(size, len(first)), -1, -1):
            for rest in self._subsets(groups[1:], _after(deficit, first[0], count), size - count):
                yield first[:count] + rest

    def _search_greedily(self) -> None:
        self._limit = 1.0
        try:
            for site in sorted(self._sites, key=lambda site: site.least_moves):
                self._check_time()
                deficit = site.deficit
                chosen: list[Pod] = []
                for pod in self._largest_first([pod for group in site.groups for pod in group]):
                    if _after(deficit, pod) != deficit and self._within_budgets([*chosen, pod]):
                        deficit = _after(deficit, pod)
                        chosen.append(pod)
                if not deficit:
                    self._consider(site.node, chosen)
        except _OutOfTimeError:
            pass

    def _within_budgets(self, pods: Sequence[Pod]) -> bool:
        used = Counter(budget for pod in pods for budget in self._rules.budgets(pod))
        return all(count <= budget.allowed for budget, count in used.items())

    def _largest_first(self, pods: Sequence[Pod]) -> list[Pod]:
        def size(pod: Pod) -> tuple[int, int, int]:
            request = whole_request(pod.spec)
            return (
                sum(gpu_request(pod.spec, self._board.resources).values()),
                request.get("cpu", 0),
                request.get("memory", 0),
            )

        return sorted(pods, key=size, reverse=True)

    def _consider(self, node: str, pods: Sequence[Pod]) -> None:
        def rank(plan: Plan) -> tuple[float, ...]:
            return len(plan.moves), not plan.certain, *_loss([move.pod for move in plan.moves])

        if self._best and rank(self._best) <= (len(pods), False, *_loss(pods)):
            return
        pods = self._largest_first(pods)
        if not self._within_budgets(pods) or (homes := self._homes.predict(pods)) is None:
            return
        moves = tuple(map(Move, pods, homes))
        self._best = self._best or Plan(node, moves, certain=False)  # kept if the time ends in the next line
        self._best = min(self._best, Plan(node, moves, self._homes.is_certain(pods)), key=rank)

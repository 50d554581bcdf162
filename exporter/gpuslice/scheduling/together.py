"""Whether several pods can all be placed at once."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice, permutations

from gpuslice.cluster.node_sets import NodeSet, union
from gpuslice.cluster.pod_terms import resolve
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.units import size_of
from gpuslice.cluster.work import UncertaintyError
from gpuslice.model.jobs import PodSet
from gpuslice.model.pods import Pod
from gpuslice.scheduling.allocators.whole_units import WholeUnits
from gpuslice.scheduling.binding import bind
from gpuslice.scheduling.copies import islands, most_copies, most_when_spread
from gpuslice.scheduling.domains import Domain, DomainGroup, domain_groups, held_to, released, roomy_domains
from gpuslice.scheduling.filters import Verdict
from gpuslice.scheduling.filters.pod_matching import is_wide, label_keys, likeness, matches, terms_of, wide_terms
from gpuslice.scheduling.filters.refusal import Filter
from gpuslice.scheduling.filters.spread import counts_copies
from gpuslice.scheduling.fit import count_copies
from gpuslice.scheduling.request import Request, request_of

_MOST_RETRIES = 300
_MOST_REORDERED, _MOST_ORDERS = 6, 20
_MOST_SEARCHED = 5000
_MOST_DOMAINS_TRIED = 50


def as_sets(state: ClusterState, sets: Iterable[PodSet]) -> list[PodSet]:
    """Those that the filters cannot tell apart are joined. The largest come first, and any that need company last."""
    joined: dict[Hashable, PodSet] = {}
    sets = list(sets)
    if len(sets) == 1 and sets[0].pods:
        return sets
    keys = label_keys(term for spec in {pod.spec for pod, _ in sets} for term in terms_of(spec))
    for pod, count in sets:
        # One member's terms can tell the others apart by their labels.
        key = pod.ref if pod.claims else (likeness(state, pod), tuple(map(pod.labels.get, keys)))
        first, before = joined.get(key, (pod, 0))
        joined[key] = PodSet(first, before + count)
    found = sorted(joined.values(), key=lambda each: size_of(each.pod.spec, state.resources), reverse=True)
    return sorted((each for each in found if each.pods), key=lambda each: bool(each.pod.spec.pod_affinity))


def fit_together(state: ClusterState, sets: Sequence[PodSet]) -> bool | None:
    """Whether there is any way to bind them all. None if that is too much work to find out."""
    try:
        groups = [group for group in domain_groups(state, sets) if group.by_queue]
        return _in_domains(state, sets, groups) if groups else _fit_together(state, sets)
    except UncertaintyError:
        return None


def _in_domains(state: ClusterState, sets: Sequence[PodSet], groups: Sequence[DomainGroup]) -> bool | None:
    """Depth first over each group's choice of a domain, trying first those that no other group has."""
    choices = [roomy_domains(state, group) for group in groups]
    if not all(choices):
        return None if _fit_together(state, released(sets, groups)) is None else False
    tries = iter(range(_MOST_DOMAINS_TRIED + len(groups)))

    def place(placed: list[PodSet], taken: tuple[Domain, ...]) -> bool | None:
        if len(taken) == len(groups):
            return True
        group = groups[len(taken)]
        # Slices are dealt out in only one way.
        answer = None if group.is_sliced else False
        for domain in sorted(choices[len(taken)], key=taken.__contains__):
            if next(tries, None) is None:
                return None
            parts = held_to(state, group.sets, domain)
            if parts[1:] and len(sets) == 1 and not wide_terms(state, sets[0].pod):
                found: bool | None = all(_fit_together(state, [part]) for part in parts)  # They share no node.
            else:
                found = _fit_together(state, as_sets(state, [*placed, *parts]))
            if found and (found := place([*placed, *parts], (*taken, domain))):
                return True
            answer = None if found is None else answer
        return answer

    return place([each for each in sets if not each.pod.spec.within], ())


def _fit_together(state: ClusterState, sets: Sequence[PodSet]) -> bool | None:
    members = [(request_of(state, pod), count) for pod, count in sets]
    if (counted := _by_counting(state, members)) is not None:
        unknown = any(each.availability(r.pod).uncertainties for r, _ in members for each in r.allocators)
        return counted or (None if unknown else False)
    total = sum(each.pods for each in sets)
    if len(sets) > 1:
        return _in_some_order(state, sets) if total <= _MOST_SEARCHED else None
    if total <= _MOST_SEARCHED and _search(state, sets, 0):
        return True
    found = count_copies(state, members[0][0]).count
    return found.most >= total if found.most is not None else found.least >= total or None


def _by_counting(state: ClusterState, members: Sequence[tuple[Request, int]]) -> bool | None:
    """None where counts do not settle it."""
    pods = [request.pod for request, _ in members]
    verdicts = [Verdict(state, request) for request, _ in members]
    within = islands(state, pods)
    # Other members can meet its affinity, or even out its spread.
    may_change = (Filter.SPREAD,) if within is not None else (Filter.SPREAD, Filter.POD_AFFINITY)
    reach = [verdict.feasible_but_for(*may_change) for verdict in verdicts]
    is_simple = within is not None and not any(
        request.pod.volumes or any(each.binds_copies for each in request.allocators) for request, _ in members
    )
    repels_widely = any(is_wide(state, term.topology_key) for pod in pods for term in pod.spec.pod_anti_affinity)
    spreads = [each for pod in pods for each in pod.spec.spreads]
    total, may_fit = sum(count for _, count in members), False
    for island in [state.nodes.all] if within is None else within:
        bounds = [most_copies(state, r, nodes & island, n) for (r, n), nodes in zip(members, reach, strict=True)]
        if any(most < count for (most, _), (_, count) in zip(bounds, members, strict=True)):
            continue
        if is_simple and not spreads:
            each_has_a_node = not repels_widely and all((nodes & island).bit_count() >= total for nodes in reach)
            if each_has_a_node or (len(members) == 1 and bounds[0][1]):
                return True
        elif (
            is_simple
            and len(members) == len(spreads) == 1
            and not repels_widely
            and counts_copies(state, pods[0], spreads[0])
        ):
            if most_when_spread(state, members[0][0], reach[0] & island, total) >= total:
                return True
            continue
        may_fit = True
    if not may_fit or (within and _outnumber_their_nodes(state, members, reach, within)):
        return False
    return None


def _outnumber_their_nodes(
    state: ClusterState, members: Sequence[tuple[Request, int]], reach: Sequence[NodeSet], within: Sequence[NodeSet]
) -> bool:
    """Each set may fit alone, and yet no island has the units for all, or a node for each where no two share one."""
    total, nodes = sum(count for _, count in members), union(reach)
    needs: Counter[str] = Counter()
    for request, count in members:
        needs.update({each.resource: each.units * count for each in request.allocators if isinstance(each, WholeUnits)})
    pods = [request.pod for request, _ in members]
    apart = all(_keep_apart(state, one, other) for one in pods for other in pods)
    return all(
        (apart and (nodes & island).bit_count() < total)
        or any(state.free(name).total(nodes & island) < units for name, units in needs.items())
        for island in within
    )


def _keep_apart(state: ClusterState, one: Pod, other: Pod) -> bool:
    terms = (resolve(term, one) for term in one.spec.pod_anti_affinity)
    return any(
        matches(state, term, other) and state.nodes.with_label(term.topology_key) == state.nodes.all for term in terms
    )


def _in_some_order(state: ClusterState, sets: Sequence[PodSet]) -> bool | None:
    """Under a spread or an affinity, a member may fit only after one of another set."""
    found = _search(state, sets, _MOST_RETRIES)
    if found is not False or not any(pod.spec.spreads or pod.spec.pod_affinity for pod, _ in sets):
        return found
    pods = list(copies_of(sets))
    if len(pods) > _MOST_REORDERED:
        return _search(state, sets[::-1], _MOST_RETRIES) or None
    of_set = [number for number, each in enumerate(sets) for _ in range(each.pods)]
    orders = {tuple(of_set[at] for at in order): order for order in permutations(range(len(pods)))}
    for order in islice(orders.values(), _MOST_ORDERS):
        if (found := _search(state, [PodSet(pods[at], 1) for at in order], _MOST_RETRIES)) is not False:
            return found
    return False if len(orders) <= _MOST_ORDERS else None


def copies_of(sets: Sequence[PodSet]) -> Iterator[Pod]:
    for pod, count in sets:
        yield pod
        for number in range(1, count):
            own = tuple(
                replace(each, claim=f"{each.claim}/{number}") if each.template else each for each in pod.volumes
            )
            yield replace(pod, name=f"{pod.name}/{number}", volumes=own)


def _search(state: ClusterState, sets: Sequence[PodSet], retries: int) -> bool | None:
    """Depth first, trying the tightest node first. A gang can be too large for recursion, so this keeps a stack."""
    pods = list(copies_of(sets))
    firsts = {sum(each.pods for each in sets[:number]) for number in range(len(sets))}
    any_order = not any(wide_terms(state, each.pod) for each in sets)
    stack: list[tuple[ExitStack, NodeSet, NodeSet]] = []
    """For each pod that is placed: its fork, the nodes that it is yet to try, and those that it has failed on."""
    untried: NodeSet | None = None
    failed = 0
    try:
        while len(stack) < len(pods):
            request = request_of(state, pods[len(stack)])
            if untried is None:
                # Where one pod led nowhere, so would its twin.
                failed = stack[-1][2] if any_order and len(stack) not in firsts else 0
                untried = Verdict(state, request).feasible & ~failed
            if untried:
                tightest = untried
                for allocator in request.allocators:
                    tightest = allocator.availability(request.pod).free.lowest(tightest)
                fork = ExitStack()
                fork.enter_context(state.fork())
                chosen = tightest & -tightest
                stack.append((fork, untried ^ chosen, failed))
                bind(state, request, state.nodes.first(chosen))
                untried = None
            elif not stack:
                return False
            elif (retries := retries - 1) < 0:
                return None
            else:
                here = state.nodes.one(state.of(Pod)[pods[len(stack) - 1].ref].node)
                fork, untried, failed = stack.pop()
                failed |= here
                fork.close()
        return True
    finally:
        for fork, _, _ in reversed(stack):
            fork.close()

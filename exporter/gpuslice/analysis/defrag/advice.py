"""What `defrag` has to say about a pending pod: a plan, a node to repartition, or why there is neither."""

from collections.abc import Callable
from dataclasses import dataclass

from gpuslice.analysis.defrag.eviction import EvictionRules
from gpuslice.analysis.defrag.search import Plan, Search, find_plan
from gpuslice.analysis.scheduling.causes import Blocker, Cause, explain
from gpuslice.analysis.scheduling.mig_layout import find_recarvings
from gpuslice.analysis.scheduling.placement import Board, copies, whole_request
from gpuslice.analysis.units import gpu_request
from gpuslice.model.pods import Pod
from gpuslice.present.wording import counted, some

_BEYOND_MOVES = (Cause.GATED, Cause.OTHER, Cause.NO_SUCH_RESOURCE, Cause.SELECTOR, Cause.TAINT, Cause.TOO_LARGE)


@dataclass(frozen=True, slots=True)
class Repartition:
    node: str
    stops: tuple[Pod, ...]


@dataclass(frozen=True, slots=True)
class Advice:
    blocker: Blocker
    summary: str
    plan: Plan | None = None
    conclusive: bool = True
    repartition: Repartition | None = None
    notes: tuple[str, ...] = ()


def advise(board: Board, pod: Pod, rules: EvictionRules, time_used: Callable[[], float]) -> Advice:
    blockers = list(explain(board, [pod]))
    for blocker, ask in zip(blockers, board.need(pod).asks, strict=True):
        if blocker.cause is Cause.MIG_LAYOUT:
            nodes = [found.node for found in find_recarvings(board, pod.spec.constraints, ask)]
            best = min((Repartition(node, _gpu_tenants(board, node)) for node in nodes), key=lambda r: len(r.stops))
            summary = (
                f"Repartition {best.node} so that it has {blocker.units} of {blocker.resource}. "
                f"A new MIG layout stops the node's GPU tenants: {counted(len(best.stops), 'pod')}."
            )
            return Advice(blocker, summary, repartition=best)
        if blocker.cause in _BEYOND_MOVES:
            return Advice(blocker, "No plan: moving pods does not mend this cause.")
    if pod.claims:
        return Advice(blockers[0], "No plan: defrag does not plan for a pod with resource claims.", conclusive=False)
    search = find_plan(board, pod, rules, time_used)
    if search.plan is None:
        return Advice(blockers[0], _no_plan(search), None, search.conclusive, notes=_stuck(search))
    summary = f"Moving {counted(len(search.plan.moves), 'pod')} opens {search.plan.node}."
    return Advice(blockers[0], summary, search.plan, search.conclusive, notes=_caveats(board, pod, search, search.plan))


def _gpu_tenants(board: Board, node: str) -> tuple[Pod, ...]:
    tenants = (pod for pod in board.pods_on.get(node, ()) if pod.claims or gpu_request(pod.spec, board.resources))
    return tuple(sorted(tenants, key=lambda pod: pod.ref))


def _no_plan(search: Search) -> str:
    if not search.conclusive:
        return "No plan was found in the time allowed, though one may exist; raise --search-time."
    return "No plan: on no node can enough pods be moved, within their budgets, to places where they all fit."


def _stuck(search: Search) -> tuple[str, ...]:
    return tuple(
        f"{some(str(pod.ref) for pod in pods)} cannot move: {reason}."
        for reason, pods in sorted(search.stuck.items(), key=lambda item: -len(item[1]))
    )


def _caveats(board: Board, pod: Pod, search: Search, plan: Plan) -> tuple[str, ...]:
    notes = ["Where each pod lands is the scheduler's choice, so `to` is a prediction."]
    if not plan.certain:
        notes.append(
            "Another choice may leave a later pod no place. If a replacement stays Pending, uncordon the node."
        )
    if not search.conclusive:
        notes.append("The search ran out of time, so a shorter plan may exist; raise --search-time.")
    for each in (pod, *(move.pod for move in plan.moves)):
        if each.spec.unmodelled:
            notes.append(f"{each.ref} uses {some(each.spec.unmodelled, 9)}, which gpuslice does not model.")

    opened, node = dict(board.room(plan.node)), board.nodes[plan.node]
    for move in plan.moves:
        for name, amount in whole_request(move.pod.spec).items():
            opened[name] += amount
    rivals = [
        str(other.ref)
        for other in board.pending
        if other is not pod
        and not other.spec.gates
        and other.spec.priority >= pod.spec.priority
        and gpu_request(other.spec, board.resources)
        and copies(whole_request(other.spec), opened)
        and board.accepts(other.spec.constraints, node)
    ]
    if rivals:
        notes.append(f"Other pending pods would fit there too, and may get it first: {some(rivals)}.")
    return tuple(notes)

"""The released form of `defrag`'s search, over the present one."""

from collections.abc import Callable
from dataclasses import dataclass

from gpuslice.analysis.defrag import advice, eviction
from gpuslice.analysis.defrag.eviction import EvictionRules
from gpuslice.analysis.defrag.repartition import Repartition
from gpuslice.analysis.defrag.search import Plan
from gpuslice.analysis.scheduling.pending import Blocker
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.model.pods import Pod
from gpuslice.present.advice import notes, summary

Board = ClusterState


@dataclass(frozen=True, slots=True)
class Permissions(eviction.Permissions):
    """The released class had no say in priority, so callers that were written against it are not held to one."""

    higher_priority: bool = True


@dataclass(frozen=True, slots=True)
class Advice:
    blocker: Blocker
    summary: str
    plan: Plan | None
    conclusive: bool
    repartition: Repartition | None
    notes: tuple[str, ...]


def advise(board: Board, pod: Pod, rules: EvictionRules, time_used: Callable[[], float]) -> Advice:
    found = advice.advise(board, pod, rules, time_used)
    return Advice(found.blocker, summary(found), found.plan, found.conclusive, found.repartition, tuple(notes(found)))

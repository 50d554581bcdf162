"""Gangs: sets of pods that are useless until all of them run."""

from dataclasses import dataclass

from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.model.pods import Pod


@dataclass(frozen=True, slots=True)
class Gang:
    namespace: str
    kind: str
    name: str
    size: int
    placed: tuple[Pod, ...]
    waiting: tuple[Pod, ...]
    """The pending pods that it needs to reach its size. Any beyond those are judged singly."""


def gang_of(state: ClusterState, pod: Pod) -> Gang | None:
    if pod.group is None:
        return None
    key = pod.namespace, pod.group.kind, pod.group.name
    return state.momentary(("gang", key), lambda: _gather(state, key))


def _gather(state: ClusterState, key: tuple[str, str, str]) -> Gang | None:
    members = sorted((pod for pod in state.pods.by_group[key] if not pod.deleting), key=lambda pod: pod.name)
    declared = max((pod.group.size or 0 for pod in members if pod.group), default=0)
    if not declared and any(pod.workload and pod.workload.kind == "Deployment" for pod in members):
        return None
    size = declared or len(members)
    if size < 2:
        return None
    placed = tuple(pod for pod in members if pod.node)
    pending = [pod for pod in members if not pod.node]
    return Gang(*key, size, placed, tuple(pending[: max(0, size - len(placed))]))

"""Jobs whose GPUs are held while a member with none, such as a head or a launcher, crashes or does not start."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from gpuslice.causes.stuck import crashing_until, held_gpus, start_deadline, start_error
from gpuslice.cluster.state import ClusterState
from gpuslice.model.jobs import JobRef
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod
from gpuslice.scheduling.gangs import job_of
from gpuslice.scheduling.holds import Hold, HoldReason


class StuckMember(NamedTuple):
    job: JobRef
    holders: tuple[Pod, ...]
    hold: Hold
    since: float | None = None
    """No status tells when a container began to crash."""
    begins: float | None = None
    ends: float | None = None


def stuck_members(state: ClusterState) -> Iterator[StuckMember]:
    def unsettled(node: Node) -> tuple[Pod, ...]:
        pods = (pod for pod in state.pods.on_node[node.name] if pod.progress and pod.group and not pod.deleting)
        # What claims ask for can change with no change on the node, so those are looked at each time.
        return tuple(pod for pod in pods if pod.claims or not held_gpus(state, pod))

    found = chain(*state.per_node("unsettled members", unsettled))
    for pod in sorted((pod for pod in found if not held_gpus(state, pod)), key=lambda pod: pod.ref):
        assert pod.group and pod.progress
        members = sorted(state.pods.by_group[pod.namespace, pod.group.kind, pod.group.name], key=lambda pod: pod.name)
        if not (holders := tuple(each for each in members if each.node and held_gpus(state, each))):
            continue
        job, progress = job_of(state, pod, pod.group), pod.progress
        if crash := progress.crash:
            yield StuckMember(job, holders, _hold(pod, "keeps crashing", crash.message), ends=crashing_until(crash))
        elif progress.starting and progress.since is not None:
            error = start_error(state, pod)
            begins = start_deadline(progress.since, error)
            yield StuckMember(job, holders, _hold(pod, "does not start", error), progress.since, begins)


def _hold(pod: Pod, trouble: str, message: str) -> Hold:
    return Hold(HoldReason.MEMBER_STUCK, f"{pod.name}, which has none, {trouble}", None, "The kubelet", message)

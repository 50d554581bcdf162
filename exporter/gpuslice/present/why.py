"""What `why` says of the pending pods, as JSON and as text."""

from collections.abc import Iterable, Iterator
from typing import Any

from gpuslice.analysis.refusals import is_own_fault
from gpuslice.analysis.scheduling.jobs.waiting import WaitingJob
from gpuslice.analysis.scheduling.pending import Blocker, is_preempting
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.model.pods import Pod
from gpuslice.present.causes import pod_detail
from gpuslice.present.jobs import job_detail


def describe_pod(blocker: Blocker, now: float) -> dict[str, Any]:
    pod, asked = blocker.pod, blocker.diagnosis
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "resource": asked.resource,
        "units": asked.units,
        "cause": asked.cause,
        "detail": pod_detail(blocker, now),
        "after_gate": asked.after_gate,
        "scheduler_message": (pod.waiting and pod.waiting.message) or None,
        "nominated_node": (pod.waiting and pod.waiting.nominated_node) or None,
        "not_modelled": asked.unmodelled,
        "not_checked": [kind.plural for kind in asked.unchecked],
    }


def stories(state: ClusterState, blockers: Iterable[Blocker], now: float) -> Iterator[str]:
    """Replicas wait for the same reason, which is said once."""
    told: dict[tuple[str, ...], list[str]] = {}
    for blocker in blockers:
        told.setdefault(tuple(_story(state, blocker, now)), []).append(str(blocker.pod.ref))
    for story, names in told.items():
        yield ""
        yield names[0] + (f" and {len(names) - 1} more" if names[1:] else "")
        yield from (f"  {line}" for line in story)


def _story(state: ClusterState, blocker: Blocker, now: float) -> Iterator[str]:
    yield f"{blocker.diagnosis.cause}: {pod_detail(blocker, now)}"
    waiting = blocker.pod.waiting
    if waiting and waiting.nominated_node:
        if is_preempting(state, blocker.pod):
            yield f"A preemption is under way: the scheduler is clearing {waiting.nominated_node} for it."
        else:
            yield f"Node {waiting.nominated_node} is nominated for it, and room there is kept for it."
    if waiting and waiting.message:
        yield f"The scheduler says: {waiting.message}"


def job_stories(jobs: Iterable[WaitingJob], now: float) -> Iterator[str]:
    for each in jobs:
        yield from (
            "",
            f"{each.job.kind} {each.job.namespace}/{each.job.name}",
            f"  {each.cause}: {job_detail(each, now)}",
        )


def describe_refusal(state: ClusterState, pod: Pod) -> dict[str, Any]:
    reason, message = (pod.refusal.reason, pod.refusal.message) if pod.refusal else ("", "")
    text = f"The kubelet on {pod.node} refused it, with the reason {reason}: {message.rstrip('.')}."
    node = state.nodes.by_name.get(pod.node)
    if node and is_own_fault(pod, node, state.resources):
        text += " The node is sound: a pod there cannot have this many units, so ask for fewer, or select other nodes."
    return {"namespace": pod.namespace, "pod": pod.name, "node": pod.node, "reason": reason, "detail": text}

"""What `why` says of the pending pods, as JSON and as text."""

from collections.abc import Iterable, Iterator
from typing import Any

from gpuslice.analysis.scheduling.pending import Blocker, is_preempting
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.present.causes import detail


def describe_pod(blocker: Blocker) -> dict[str, Any]:
    pod, asked = blocker.pod, blocker.diagnosis
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "resource": asked.resource,
        "units": asked.units,
        "cause": asked.cause,
        "detail": detail(asked),
        "after_gate": asked.after_gate,
        "scheduler_message": (pod.waiting and pod.waiting.message) or None,
        "nominated_node": (pod.waiting and pod.waiting.nominated_node) or None,
        "not_modelled": asked.unmodelled,
        "not_checked": [kind.plural for kind in asked.unchecked],
    }


def stories(state: ClusterState, blockers: Iterable[Blocker]) -> Iterator[str]:
    """Replicas wait for the same reason, which is said once."""
    told: dict[tuple[str, ...], list[str]] = {}
    for blocker in blockers:
        told.setdefault(tuple(_story(state, blocker)), []).append(str(blocker.pod.ref))
    for story, names in told.items():
        yield ""
        yield names[0] + (f" and {len(names) - 1} more" if names[1:] else "")
        yield from (f"  {line}" for line in story)


def _story(state: ClusterState, blocker: Blocker) -> Iterator[str]:
    yield f"{blocker.diagnosis.cause}: {detail(blocker.diagnosis)}"
    waiting = blocker.pod.waiting
    if waiting and waiting.nominated_node:
        if is_preempting(state, blocker.pod):
            yield f"A preemption is under way: the scheduler is clearing {waiting.nominated_node} for it."
        else:
            yield f"Node {waiting.nominated_node} is nominated for it, and room there is kept for it."
    if waiting and waiting.message:
        yield f"The scheduler says: {waiting.message}"

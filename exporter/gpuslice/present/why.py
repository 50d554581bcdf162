"""What `why` says, as JSON."""

from collections.abc import Sequence
from typing import Any

from gpuslice.causes.pending import PendingPod
from gpuslice.causes.stuck import stuck_at
from gpuslice.causes.waits import Waits
from gpuslice.cluster.refusals import is_own_fault
from gpuslice.cluster.state import ClusterState
from gpuslice.model.cluster import Unread
from gpuslice.model.errors import Reason
from gpuslice.model.pods import Pod
from gpuslice.present.jobs import describe_job
from gpuslice.present.pending import idle_elsewhere, pod_detail
from gpuslice.present.stuck import describe_stuck
from gpuslice.wording import some


def describe_waits(waits: Waits, now: float) -> dict[str, Any]:
    found: dict[str, Any] = {
        "pods": [_pod(each, now) for each in waits.pending_pods],
        "jobs": [describe_job(each, now) for each in waits.jobs if each.is_listed(now)],
        "stuck": [row for each in stuck_at(waits.unsettled, now) for row in describe_stuck(each, now)],
    }
    if waits.unread:
        found["not_checked"] = [kind.plural for kind in waits.unread]
        found["notes"] = unread_notes(waits.unread)
    if waits.unjudged:
        names = some(f"{ref.kind} {ref.namespace}/{ref.name}" for ref in waits.unjudged)
        found.setdefault("notes", []).append(
            "Whether these should have pods is unknown. They mention a GPU, and gpuslice does not know their kinds: "
            f"{names}."
        )
    if waits.uncounted.resources:
        found["not_counted"] = waits.uncounted.resources
        found["not_counted_pods"] = list(map(str, waits.uncounted.waiting))
    return found


def unread_notes(unread: Sequence[Unread]) -> list[str]:
    """What the lists may lack."""
    notes = []
    for kinds, lacking in (
        ([kind for kind in unread if kind.plural != "events"], "Workloads that cannot make their pods"),
        ([kind for kind in unread if kind.plural == "events"], "Errors that only an event tells of"),
    ):
        if kinds:
            names = some((kind.plural for kind in kinds), 9)
            why = f"the file has no {names}" if kinds[0].reason is Reason.MISSING else f"{names} could not be read"
            notes.append(f"{lacking} were not checked, because {why}.")
    return notes


def _pod(pending_pod: PendingPod, now: float) -> dict[str, Any]:
    pod, asked = pending_pod.pod, pending_pod.diagnosis
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "resource": asked.resource,
        "units": asked.units,
        "cause": asked.cause,
        "detail": pod_detail(pending_pod, now),
        "after_gate": asked.after_gate,
        "scheduler_message": (pod.waiting and pod.waiting.message) or None,
        "nominated_node": (pod.waiting and pod.waiting.nominated_node) or None,
        "preempting": pending_pod.is_preempting(now),
        "idle_elsewhere": [{"reason": reason, "gpus": gpus} for reason, gpus in idle_elsewhere(pending_pod)],
        "not_modelled": asked.unmodelled,
        "not_checked": [kind.plural for kind in asked.unchecked],
        "created": pod.created,
    }


def describe_refusal(state: ClusterState, pod: Pod) -> dict[str, Any]:
    reason, message = (pod.refusal.reason, pod.refusal.message) if pod.refusal else ("", "")
    text = f"The kubelet on {pod.node} refused it, with the reason {reason}: {message.rstrip('. ')}."
    node = state.nodes.by_name.get(pod.node)
    if node and is_own_fault(pod, node, state.resources):
        text += " The node is sound: a pod there cannot have this many units, so ask for fewer, or select other nodes."
    refused = {"namespace": pod.namespace, "pod": pod.name, "node": pod.node, "reason": reason, "detail": text}
    return {"pods": [], "jobs": [], "stuck": [], "refused": refused}

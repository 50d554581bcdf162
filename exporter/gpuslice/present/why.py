"""What `why` says, as JSON."""

from typing import Any

from gpuslice.analysis.refusals import is_own_fault
from gpuslice.analysis.scheduling.pending import Blocker
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.analysis.waits import Waits
from gpuslice.model.pods import Pod
from gpuslice.present.causes import pod_detail
from gpuslice.present.jobs import describe_job


def describe_waits(waits: Waits, now: float) -> dict[str, Any]:
    found: dict[str, Any] = {
        "pods": [_pod(each, now) for each in waits.blockers],
        "jobs": [describe_job(each, now) for each in waits.jobs],
    }
    if waits.uncounted.resources:
        found["not_counted"] = waits.uncounted.resources
        found["not_counted_pods"] = list(map(str, waits.uncounted.waiting))
    return found


def _pod(blocker: Blocker, now: float) -> dict[str, Any]:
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
        "preempting": blocker.preempting,
        "not_modelled": asked.unmodelled,
        "not_checked": [kind.plural for kind in asked.unchecked],
        "created": pod.created,
    }


def describe_refusal(state: ClusterState, pod: Pod) -> dict[str, Any]:
    reason, message = (pod.refusal.reason, pod.refusal.message) if pod.refusal else ("", "")
    text = f"The kubelet on {pod.node} refused it, with the reason {reason}: {message.rstrip('.')}."
    node = state.nodes.by_name.get(pod.node)
    if node and is_own_fault(pod, node, state.resources):
        text += " The node is sound: a pod there cannot have this many units, so ask for fewer, or select other nodes."
    refused = {"namespace": pod.namespace, "pod": pod.name, "node": pod.node, "reason": reason, "detail": text}
    return {"pods": [], "jobs": [], "refused": refused}

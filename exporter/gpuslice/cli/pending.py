"""Finding the pod or job that a user named."""

import difflib
from collections.abc import Collection, Iterable

from gpuslice.causes.named import find_named
from gpuslice.causes.stuck import start_error
from gpuslice.causes.waits import find_waits
from gpuslice.cluster.state import ClusterState
from gpuslice.defrag.stand_ins import put_stand_ins
from gpuslice.model.errors import GpusliceError, UsageError
from gpuslice.model.jobs import Job
from gpuslice.model.pods import Pod
from gpuslice.present.named import pod_state
from gpuslice.scheduling.request import request_of


def split_name(name: str) -> tuple[str, str]:
    namespace, _, short = name.rpartition("/")
    if not short or "/" in namespace:
        raise UsageError(f"{name!r} is not NAMESPACE/POD")
    return namespace, short


def suggestion(name: str, names: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, list(names), n=1)
    return f"did you mean {near[0]}?" if near else "`gpuslice why` lists those that wait"


def ambiguous(name: str, namespaces: Collection[str]) -> GpusliceError:
    example = f"{min(namespaces)}/{name}"
    return GpusliceError(
        f"{len(namespaces)} namespaces have a pod or job {name}; write NAMESPACE/POD, such as {example}"
    )


def check_pending(state: ClusterState, pod: Pod) -> Pod:
    if pod.finished or pod.deleting:
        raise GpusliceError(f"{pod.ref} is not pending: it is {pod.phase if pod.finished else 'being deleted'}")
    if pod.node and (error := start_error(state, pod)):
        raise GpusliceError(f"{pod.ref} is bound to {pod.node}, and has not started; the kubelet says: {error}")
    if pod.node:
        raise GpusliceError(
            f"{pod.ref} is not pending: it is bound to {pod.node}, and is {pod_state(pod)}; "
            "see `kubectl describe pod`, or if it is slow, `gpuslice why` with --prometheus URL"
        )
    if not request_of(state, pod).allocators:
        raise GpusliceError(f"{pod.ref} asks for no GPU; if its resource is one, name it with --extra-resource")
    return pod


def find_pending(state: ClusterState, name: str) -> Pod:
    """For an owner's name, the first of its pending GPU pods. With no namespace, the name must be unique."""
    namespace, short = split_name(name)
    if pods := [pod for pod in state.of(Pod).values() if pod.name == short and namespace in ("", pod.namespace)]:
        if pods[1:]:
            raise ambiguous(name, [pod.namespace for pod in pods])
        return check_pending(state, pods[0])
    waits = find_waits(state)
    found = find_named(waits, state.snapshot(Job), state.resources, namespace, short)
    if not found:
        names = [
            *(str(each.pod.ref) for each in waits.pending_pods),
            *(f"{j.job.namespace}/{j.job.name}" for j in waits.jobs),
        ]
        raise GpusliceError(f"there is no pod {name}, nor a job of that name that waits; {suggestion(name, names)}")
    if found[1:]:
        raise ambiguous(name, [each.subject.namespace for each in found])
    own = found[0].waits
    if own.jobs and own.jobs[0].is_held_for_room:
        stand_ins = put_stand_ins(state, waits.jobs).get(own.jobs[0].job, ())
        if with_gpus := [pod for pod in stand_ins if request_of(state, pod).allocators]:
            return with_gpus[0]
    if own.pending_pods:
        return own.pending_pods[0].pod
    cause = f", as its cause is {own.jobs[0].cause}" if own.jobs else ""
    raise GpusliceError(f"{name} has no pending GPU pod{cause}; see `gpuslice why {name}`")

"""Finding the pending pod that a user named."""

import difflib

from gpuslice.analysis.scheduling.pending import pending_gpu_pods
from gpuslice.analysis.scheduling.request import request_of
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.model.errors import GpusliceError, UsageError
from gpuslice.model.pods import Pod


def find_pending(state: ClusterState, name: str) -> Pod:
    """With no namespace, the name must be unique."""
    namespace, _, short = name.rpartition("/")
    if not short or "/" in namespace:
        raise UsageError(f"{name!r} is not NAMESPACE/POD")
    found = [pod for pod in state.of(Pod).values() if pod.name == short and namespace in ("", pod.namespace)]
    if not found:
        near = difflib.get_close_matches(name, [str(pod.ref) for pod in pending_gpu_pods(state)], n=1)
        advice = f"did you mean {near[0]}?" if near else "`gpuslice why` lists those that wait"
        raise GpusliceError(f"there is no pod {name}; {advice}")
    if len(found) > 1:
        raise GpusliceError(f"{len(found)} namespaces have a pod {name}; write NAMESPACE/POD, such as {found[0].ref}")
    pod = found[0]
    if pod.finished or pod.deleting:
        raise GpusliceError(f"{pod.ref} is not pending: it is {pod.phase if pod.finished else 'being deleted'}")
    if pod.node:
        raise GpusliceError(f"{pod.ref} is not pending: it is bound to {pod.node}; see `kubectl describe pod`")
    if not request_of(state, pod).allocators:
        raise GpusliceError(f"{pod.ref} asks for no GPU; if its resource is one, name it with --extra-resource")
    return pod

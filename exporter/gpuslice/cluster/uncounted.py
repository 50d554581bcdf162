"""GPU-like resources that the cluster has, and that gpuslice was not told to count."""

from collections.abc import Iterable
from typing import NamedTuple

from gpuslice.cluster.fractions import own_resources
from gpuslice.cluster.units import effective_request, is_pending
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod, PodRef
from gpuslice.model.resources import GpuResources, looks_like_gpu


class Uncounted(NamedTuple):
    resources: tuple[str, ...]
    waiting: tuple[PodRef, ...]
    """The pending pods that ask for any of them."""


def find_uncounted(nodes: Iterable[Node], pods: Iterable[Pod], resources: GpuResources) -> Uncounted:
    asking = [pod for pod in pods if pod.spec.has_extended_resources and not pod.finished]
    names = {name for node in nodes for name, amount in node.capacity.items() if amount}
    names.update(*[effective_request(pod.spec) for pod in asking])
    found = {name for name in names - own_resources(resources) if name not in resources and looks_like_gpu(name)}
    waiting = (pod.ref for pod in asking if found and is_pending(pod) and found & effective_request(pod.spec).keys())
    return Uncounted(tuple(sorted(found)), tuple(sorted(waiting)))

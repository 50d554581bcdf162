"""Nodes that have NVIDIA GPUs by their labels or taints, and advertise none."""

from functools import cache

from gpuslice.cluster.device_sources import sources_of
from gpuslice.cluster.labels import has_nvidia_gpus
from gpuslice.cluster.matching import is_available
from gpuslice.cluster.node_sets import NodeSet
from gpuslice.cluster.state import ClusterState
from gpuslice.model.nodes import Node
from gpuslice.model.resources import looks_like_gpu


def nodes_not_advertising(state: ClusterState) -> NodeSet:
    """A node whose devices may be published where gpuslice cannot read is not among them."""

    is_gpu = cache(lambda name: name in state.resources or looks_like_gpu(name))

    def lacks_units(node: Node) -> bool:
        advertises = any(node.capacity[name] > 0 for name in filter(is_gpu, node.capacity))
        return not advertises and is_available(node) and has_nvidia_gpus(node)

    nodes = state.lasting("advertise no GPU", lambda: state.nodes.where(lacks_units))
    silent = (
        node for node in state.nodes.each(nodes) if not any(s.may_publish(state, node) for s in sources_of(state))
    )
    return state.momentary("publish no GPU", lambda: state.nodes.named(node.name for node in silent))

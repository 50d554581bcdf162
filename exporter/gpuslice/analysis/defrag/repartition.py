"""The node whose MIG layout to change for a pod that waits."""

from dataclasses import dataclass

from gpuslice.analysis.scheduling.causes import cases_of
from gpuslice.analysis.scheduling.mig_layout import wrong_layouts
from gpuslice.analysis.scheduling.request import asks_for_gpus
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.model.pods import Pod


@dataclass(frozen=True, slots=True)
class Repartition:
    node: str
    stops: tuple[Pod, ...]


def find_repartition(state: ClusterState, pod: Pod) -> Repartition:
    def tenants(node: str) -> tuple[Pod, ...]:
        return tuple(sorted((p for p in state.pods.on_node[node] if asks_for_gpus(state, p)), key=lambda p: p.ref))

    layouts = (
        each for c in cases_of(state, pod) for each in wrong_layouts(state, c.allocator, c.gpus.units, c.accepting)
    )
    return min((Repartition(each.node, tenants(each.node)) for each in layouts), key=lambda each: len(each.stops))

"""What is known of a whole cluster at one moment."""

from dataclasses import dataclass

from gpuslice.model.claims import Dra
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod


@dataclass(frozen=True, slots=True)
class Cluster:
    nodes: tuple[Node, ...] = ()
    pods: tuple[Pod, ...] = ()
    dra: Dra | None = None

"""One node: its devices, their ids, and who holds and uses them."""

from gpuslice.analysis.node.report import analyse_node

__all__ = ["analyse_node"]  # It was released under this name.

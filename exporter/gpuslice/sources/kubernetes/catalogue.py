"""Every kind that gpuslice reads, by how much depends on it."""

from collections.abc import Collection
from typing import Any

from gpuslice.sources.kubernetes.kind import Kind
from gpuslice.sources.kubernetes.kinds.budgets import BUDGETS
from gpuslice.sources.kubernetes.kinds.claims import CLAIMS, CLASSES, TEMPLATES
from gpuslice.sources.kubernetes.kinds.namespaces import NAMESPACES
from gpuslice.sources.kubernetes.kinds.nodes import NODES
from gpuslice.sources.kubernetes.kinds.pods import PODS
from gpuslice.sources.kubernetes.kinds.slices import slices
from gpuslice.sources.kubernetes.kinds.volumes import STORAGE_CLASSES, VOLUME_CLAIMS, VOLUMES

Kinds = tuple[Kind[Any], ...]

REQUIRED: Kinds = (NODES, PODS)

OPTIONAL: Kinds = (TEMPLATES, NAMESPACES, VOLUME_CLAIMS, VOLUMES, STORAGE_CLASSES)
"""Without one of these, each answer that it could change says so."""

FOR_DEFRAG: Kinds = (BUDGETS,)


def dra(drivers: Collection[str] = ()) -> Kinds:
    """These are of use only together."""
    return slices(drivers), CLASSES, CLAIMS


NODE_ACCOUNT: Kinds = (*REQUIRED, slices(()))
CLUSTER_ACCOUNT: Kinds = (*REQUIRED, *dra(), *OPTIONAL, *FOR_DEFRAG)

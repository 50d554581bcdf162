"""How a resource is shared, and how much of a card its unit is, by a node's capacity and labels alone."""

from gpuslice.cluster.labels import card_slices, labelled_count, read_labels
from gpuslice.cluster.leftovers import offered_units, other_name
from gpuslice.model.nodes import Node
from gpuslice.model.resources import GPU, MIG_PREFIX, SHARED_SUFFIX


def way_of_sharing(node: Node, resource: str) -> str:
    """none, time-slicing, mps, or the system that registered its cards. With no sign of sharing it is none."""
    if node.register and not resource.startswith(MIG_PREFIX):
        return node.register.system
    if offered_units(node, resource + SHARED_SUFFIX):
        return "none"  # The labels describe the cards that were renamed.
    labelled, prefix = read_labels(node.labels, resource), resource.removesuffix(SHARED_SUFFIX)
    has_a_sign = (
        resource.endswith(SHARED_SUFFIX)
        or (labelled.replicas or 1) > 1
        or (labelled.replicas is None and labelled.sharing in ("time-slicing", "mps"))
        or node.labels.get(f"{prefix}.product", "").endswith("-SHARED")
        or 0 < 2 * (labelled_count(node.labels, resource) or 0) <= node.capacity.get(resource, 0)
    )
    if not has_a_sign or counted_replicas(node, resource) == 1:
        return "none"
    return "mps" if labelled.sharing == "mps" else "time-slicing"


def counted_replicas(node: Node, resource: str) -> int | None:
    """The units for each card, where one resource has all the cards that a label counts.

    The replicas label follows a change only a while later, or never, and the number of cards stays true meanwhile.
    """
    units, cards = node.capacity.get(resource, 0), labelled_count(node.labels, GPU)
    if not units or not cards or units % cards or resource.removesuffix(SHARED_SUFFIX) != GPU:
        return None
    labelled = read_labels(node.labels, resource)
    others = (name for name in node.capacity if name == other_name(resource) or name.startswith(MIG_PREFIX))
    if labelled.profile or any(offered_units(node, name) for name in others):
        return None
    # Under the strategy `mixed` a card can be in MIG mode with no devices, and is counted all the same.
    if node.labels.get("nvidia.com/mig.strategy") == "mixed" and units <= cards * (labelled.replicas or 1):
        return None
    # A plugin that starts again with one card lost leaves the labels right, and that card not offered.
    if cards > 2 and units == (cards - 1) * (labelled.replicas or 0):
        return None
    return units // cards


def labelled_gpus_per_unit(node: Node, resource: str) -> float | None:
    """None for a shared resource whose labels do not say how many ways."""
    labelled = read_labels(node.labels, resource)
    share = labelled.profile.compute_slices / card_slices(labelled.product) if labelled.profile else 1.0
    if way_of_sharing(node, resource) == "none":
        return share
    replicas = counted_replicas(node, resource) or labelled.replicas
    return share / replicas if replicas and replicas > 1 else None

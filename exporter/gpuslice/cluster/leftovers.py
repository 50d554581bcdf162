"""Resources that a node still advertises, and no longer has.

When a device plugin stops serving a name, as after a rename or a new MIG layout, the kubelet keeps that name's capacity
for five minutes with nothing allocatable. Broken cards and a stopped plugin look the same, so the node's other
resources and its labels have to tell them apart.
"""

from collections import Counter
from collections.abc import Collection

from gpuslice.cluster.labels import labelled_count, lists_profiles, node_product, read_labels
from gpuslice.cluster.mig_layouts import least_cards
from gpuslice.model.nodes import Node
from gpuslice.model.resources import GPU, MIG_PREFIX, SHARED_SUFFIX, find_mig_profile, resource_mig_profile


def is_nvidias(resource: str) -> bool:
    return resource.removesuffix(SHARED_SUFFIX) == GPU or resource.startswith(MIG_PREFIX)


def other_name(resource: str) -> str:
    """The name that the plugin's `renameByDefault` turns it into, or from."""
    return resource.removesuffix(SHARED_SUFFIX) if resource.endswith(SHARED_SUFFIX) else resource + SHARED_SUFFIX


def labelled_cards(node: Node) -> int | None:
    """The node's physical cards. Under the MIG strategy `single` it is the fewest that its devices need."""
    labels, product = node.labels, node_product(node.labels)
    if profile := find_mig_profile(product):
        devices = labelled_count(labels, GPU)
        return labelled_count(labels) or (devices and least_cards(product, {profile.name: devices}))
    return labelled_count(labels, GPU) or labelled_count(labels)


def offered_units(node: Node, resource: str) -> int:
    """The node's capacity, as it will be once the kubelet has dropped what is left over."""
    units = node.capacity.get(resource, 0)
    return 0 if units and not node.allocatable.get(resource) and resource in left_over(node) else units


def left_over(node: Node, cards: int | None = None) -> frozenset[str]:
    """`cards` is the driver's count, which is better than the labels'."""
    if all(map(node.allocatable.get, filter(node.capacity.get, node.capacity))):
        return frozenset()  # Nothing is advertised that is not allocatable.
    advertised = [name for name, units in node.capacity.items() if units > 0 and is_nvidias(name)]
    silent = [name for name in advertised if not node.allocatable.get(name)]
    # With every card in MIG mode, feature discovery gives whole cards no replicas.
    all_carved = node.labels.get(f"{GPU}.replicas") == "0" and node.labels.get("nvidia.com/mig.strategy") == "mixed"
    gone = {name for name in silent if all_carved and name.removesuffix(SHARED_SUFFIX) == GPU}
    if not silent or len(advertised) == 1:
        return frozenset(gone)
    cards = cards or labelled_cards(node)
    kept = [name for name in advertised if name not in silent]
    # With the plugin stopped all are silent. The labels then say which of them it served last.
    for name in sorted(silent, key=lambda name: (not _is_labelled(node, name), name)):
        if name not in gone and (not kept or _can_stand_beside(node, name, kept, cards)):
            kept.append(name)
    return frozenset(silent).difference(kept)


def successor(node: Node, resource: str, retired: Collection[str]) -> str | None:
    """The name under which the node now offers this resource's devices, if it does."""
    names = [resource, other_name(resource)]
    if (profile := resource_mig_profile(resource)) and profile == read_labels(node.labels, GPU).profile:
        names += (GPU, other_name(GPU))  # The MIG strategy went from mixed to single.
    return next((name for name in names if node.capacity.get(name) and name not in retired), None)


def _is_labelled(node: Node, resource: str) -> bool:
    """Feature discovery ends a shared product in -SHARED, unless its resource was renamed."""
    prefix = resource.removesuffix(SHARED_SUFFIX)
    product, replicas = node.labels.get(f"{prefix}.product"), read_labels(node.labels, resource).replicas
    is_renamed = (replicas or 1) > 1 and not (product or "").endswith("-SHARED")
    return bool(product and replicas) and is_renamed == (resource != prefix)


def _can_stand_beside(node: Node, resource: str, others: list[str], cards: int | None) -> bool:
    prefix = resource.removesuffix(SHARED_SUFFIX)
    if prefix != GPU and lists_profiles(node.labels) and not labelled_count(node.labels, resource):
        return False
    if other_name(resource) in others:
        # Both names are real only where some devices are shared and the rest are not, and a label counts them all.
        devices = cards if prefix == GPU and not read_labels(node.labels, GPU).profile else None
        shared = node.capacity[prefix + SHARED_SUFFIX] / (read_labels(node.labels, resource).replicas or 1)
        if node.capacity[prefix] + shared != (devices or labelled_count(node.labels, resource)):
            return False
    return not cards or _cards_needed(node, [resource, *others]) <= cards


def _cards_needed(node: Node, resources: list[str]) -> int:
    whole, carved = 0, Counter[str]()
    for resource in resources:
        labelled = read_labels(node.labels, resource)
        replicas = 1 if resource + SHARED_SUFFIX in resources else labelled.replicas or 1
        devices = -(-node.capacity[resource] // replicas)
        if labelled.profile:
            carved[labelled.profile.name] += devices
        else:
            whole += devices
    return whole + least_cards(node_product(node.labels), carved)

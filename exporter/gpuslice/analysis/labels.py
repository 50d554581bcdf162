"""What feature discovery's labels, or GKE's, say of a GPU resource. They are optional and sometimes wrong."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpuslice.model.nodes import Node
from gpuslice.model.resources import GPU, SHARED_SUFFIX, MigProfile, find_mig_profile, resource_mig_profile

_GKE = "cloud.google.com/gke-"
_STRATEGIES = {"time-slicing": "time-slicing", "time-sharing": "time-slicing", "mps": "mps", "none": "none"}


@dataclass(frozen=True, slots=True)
class Labelled:
    product: str
    replicas: int | None
    sharing: str
    profile: MigProfile | None


def node_product(labels: Mapping[str, str]) -> str:
    return labels.get(f"{GPU}.product") or labels.get(f"{_GKE}accelerator", "")


def read_labels(labels: Mapping[str, str], resource: str) -> Labelled:
    prefix = resource.removesuffix(SHARED_SUFFIX)
    product = labels.get(f"{prefix}.product") or node_product(labels)
    sharing = labels.get(f"{prefix}.sharing-strategy") or labels.get(f"{_GKE}gpu-sharing-strategy", "")
    count = labels.get(f"{prefix}.replicas") or labels.get(f"{_GKE}max-shared-clients-per-gpu", "")
    if not count and f"{_GKE}accelerator" in labels and not sharing:
        count = "1"
    replicas = int(count) if count.isascii() and count.isdigit() and len(count) < 7 else 0
    profile = resource_mig_profile(resource)
    if prefix == GPU:
        profile = find_mig_profile(product) or find_mig_profile(labels.get(f"{_GKE}gpu-partition-size", ""))
    return Labelled(product.removesuffix("-SHARED"), replicas or None, _STRATEGIES.get(sharing, ""), profile)


def way_of_sharing(node: Node, resource: str) -> str:
    """none, time-slicing or mps. A node that shows no sign of sharing is taken to have none."""
    if node.capacity.get(resource + SHARED_SUFFIX):
        return "none"  # The labels describe the cards that were renamed.
    labelled, prefix = read_labels(node.labels, resource), resource.removesuffix(SHARED_SUFFIX)
    devices = node.labels.get(f"{prefix}.count", "")
    signs = (
        resource.endswith(SHARED_SUFFIX),
        (labelled.replicas or 1) > 1,
        labelled.replicas is None and labelled.sharing in ("time-slicing", "mps"),
        node.labels.get(f"{prefix}.product", "").endswith("-SHARED"),
        devices.isascii() and devices.isdigit() and 0 < 2 * int(devices[:6]) <= node.capacity.get(resource, 0),
    )
    if not any(signs):
        return "none"
    return "mps" if labelled.sharing == "mps" else "time-slicing"


def card_slices(product: str) -> int:
    """The compute slices of a whole card, for when the driver cannot say."""
    words = product.upper().replace("-", " ").split()
    if "RTX" in words:
        return 4 if "6000" in words else 2
    return 4 if "A30" in words else 7

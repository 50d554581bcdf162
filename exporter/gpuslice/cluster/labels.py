"""What feature discovery's labels, or GKE's, say of a GPU resource. They are optional and sometimes wrong."""

import re
from collections.abc import Mapping
from functools import lru_cache

from gpuslice.model.frozen import frozen
from gpuslice.model.nodes import Node
from gpuslice.model.resources import GPU, SHARED_SUFFIX, MigProfile, find_mig_profile, resource_mig_profile

_GKE = "cloud.google.com/gke-"
_NVIDIA_ON_PCI = re.compile(r"feature\.node\.kubernetes\.io/pci-.*10de.*\.present")
_MAKER_LABELS = (
    f"{_GKE}accelerator",
    "accelerator",
    "k8s.amazonaws.com/accelerator",
    "eks.amazonaws.com/instance-gpu-manufacturer",
    "karpenter.k8s.aws/instance-gpu-manufacturer",
    "kubernetes.azure.com/accelerator",
    "karpenter.azure.com/sku-gpu-manufacturer",
)
_CLOUD_COUNT_LABELS = (
    f"{_GKE}accelerator-count",
    "eks.amazonaws.com/instance-gpu-count",
    "karpenter.k8s.aws/instance-gpu-count",
    "karpenter.azure.com/sku-gpu-count",
)
_STRATEGIES = {"time-slicing": "time-slicing", "time-sharing": "time-slicing", "mps": "mps", "none": "none"}


@frozen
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
    if not count and not sharing and f"{_GKE}accelerator" in labels:
        count = "1"
    return _labelled(resource, product, sharing, count, labels.get(f"{_GKE}gpu-partition-size", ""))


@lru_cache(maxsize=1024)
def _labelled(resource: str, product: str, sharing: str, count: str, partition: str) -> Labelled:
    replicas = _number(count)
    profile = resource_mig_profile(resource)
    if resource.removesuffix(SHARED_SUFFIX) == GPU:
        profile = find_mig_profile(product) or find_mig_profile(partition)
    return Labelled(product.removesuffix("-SHARED"), replicas or None, _STRATEGIES.get(sharing, ""), profile)


def labelled_count(labels: Mapping[str, str], resource: str = "") -> int | None:
    """Feature discovery's count of a resource's devices. With no resource, a cloud's count of the node's cards."""
    if resource:
        return _number(labels.get(f"{resource.removesuffix(SHARED_SUFFIX)}.count")) or None
    return next(filter(None, map(_number, map(labels.get, _CLOUD_COUNT_LABELS))), None)


def is_shared_by_gke(labels: Mapping[str, str]) -> bool:
    """GKE has a device plugin of its own."""
    return f"{_GKE}gpu-sharing-strategy" in labels


def lists_profiles(labels: Mapping[str, str]) -> bool:
    """Feature discovery is at work, so a MIG profile that the node advertises has labels of its own."""
    return "nvidia.com/mig.capable" in labels


def card_slices(product: str) -> int:
    """The compute slices of a whole card, for when the driver cannot say."""
    words = product.upper().replace("-", " ").split()
    if "RTX" in words:
        return 4 if "6000" in words else 2
    return 4 if "A30" in words else 7


def has_nvidia_gpus(node: Node) -> bool:
    """By its labels, or by the taint that GPU nodes are given."""
    labels = node.labels
    if labels.get(f"{GPU}.present") == "false" or labels.get(f"{GPU}.workload.config", "").startswith("vm-"):
        return False
    if labels.get(f"{GPU}.present") == "true" or labels.get(f"{GPU}.product") or _number(labels.get(f"{GPU}.count")):
        return True
    if any(taint.key == GPU for taint in node.taints):
        return True
    by_cloud = (labels.get(key, "").lower() for key in _MAKER_LABELS)
    return any("nvidia" in value for value in by_cloud) or any(
        _NVIDIA_ON_PCI.fullmatch(key) and value == "true" for key, value in labels.items()
    )


def labelled_units(labels: Mapping[str, str]) -> int | None:
    """How many units of whole or shared cards the node should advertise, if its labels tell."""
    cards = labelled_count(labels, GPU) or labelled_count(labels)
    return cards and cards * (read_labels(labels, GPU).replicas or 1)


def labelled_memory(labels: Mapping[str, str]) -> int | None:
    """Each card's, in MiB. Some versions of feature discovery wrote bytes."""
    text = labels.get(f"{GPU}.memory", "")
    amount = int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None
    return amount // 2**20 if amount and amount >= 2**20 else amount


@lru_cache(maxsize=256)
def _number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 7 else None

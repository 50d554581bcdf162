"""The fields of Kubernetes objects that gpuslice reads. msgspec skips the rest without building it."""

from datetime import datetime
from typing import Any

import msgspec

from gpuslice.model.frozen import FrozenMap
from gpuslice.model.quantity import Amounts, parse_amount

Quantities = dict[str, str | int | float] | None


class Wire(msgspec.Struct, rename="camel", gc=False, omit_defaults=True):
    pass


def amounts(quantities: Quantities) -> Amounts:
    return FrozenMap({name: parse_amount(name, str(text)) for name, text in (quantities or {}).items()})


class OwnerReference(Wire):
    kind: str = ""
    name: str = ""
    controller: bool | None = None


class Annotations(Wire):
    """Named one by one, because others can be very large."""

    probe: str | bool | None = msgspec.field(default=None, name="gpuslice/probe")
    mirror: str | None = msgspec.field(default=None, name="kubernetes.io/config.mirror")
    gpu_fraction: Any = msgspec.field(default=None, name="gpu-fraction")
    gpu_memory: Any = msgspec.field(default=None, name="gpu-memory")
    safe_to_evict: Any = msgspec.field(default=None, name="cluster-autoscaler.kubernetes.io/safe-to-evict")
    do_not_disrupt: Any = msgspec.field(default=None, name="karpenter.sh/do-not-disrupt")


class Metadata(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str | int = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] | None = None
    annotations: Annotations | None = None
    owner_references: list[OwnerReference] | None = None


class Object(Wire):
    metadata: Metadata = msgspec.field(default_factory=Metadata)


class Condition(Wire):
    type: str = ""
    status: str | bool = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Taint(Wire):
    key: str = ""
    value: str = ""
    effect: str = ""


class NodeSpec(Wire):
    taints: list[Taint] | None = None
    unschedulable: bool = False


class NodeStatus(Wire):
    capacity: Quantities = None
    allocatable: Quantities = None
    conditions: list[Condition] | None = None


class Node(Object):
    spec: NodeSpec | None = None
    status: NodeStatus | None = None


class Resources(Wire):
    requests: Quantities = None
    limits: Quantities = None


class Port(Wire):
    host_port: int = 0


class Container(Wire):
    name: str = ""
    resources: Resources | None = None
    restart_policy: str = ""
    ports: list[Port] | None = None


class Toleration(Wire):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Requirement(Wire):
    key: str = ""
    operator: str = ""
    values: list[str] | None = None


class NodeSelectorTerm(Wire):
    match_expressions: list[Requirement] | None = None
    match_fields: list[Requirement] | None = None


class NodeSelector(Wire):
    node_selector_terms: list[NodeSelectorTerm] | None = None


class Present(Wire):
    """A part of which only the presence matters."""


class NodeAffinity(Wire):
    required: NodeSelector | None = msgspec.field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class PodAffinity(Wire):
    required: list[Present] | None = msgspec.field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(Wire):
    when_unsatisfiable: str = ""


class EmptyDir(Wire):
    medium: str = ""


class Volume(Wire):
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None
    persistent_volume_claim: Present | None = None
    ephemeral: Present | None = None


class Named(Wire):
    name: str = ""


class PodClaim(Wire):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class ExtendedMapping(Wire):
    resource_name: str = ""


class ExtendedClaim(Wire):
    resource_claim_name: str = ""
    request_mappings: list[ExtendedMapping] | None = None


class PodSpec(Wire):
    node_name: str = ""
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    resources: Resources | None = None
    overhead: Quantities = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: list[Toleration] | None = None
    topology_spread_constraints: list[SpreadConstraint] | None = None
    volumes: list[Volume] | None = None
    priority: int | None = None
    scheduler_name: str = ""
    scheduling_gates: list[Named] | None = None
    resource_claims: list[PodClaim] | None = None


class ContainerState(Wire):
    running: Present | None = None


class ContainerStatus(Wire):
    name: str = ""
    container_id: str = msgspec.field(default="", name="containerID")
    state: ContainerState | None = None
    allocated_resources: Quantities = None
    resources: Resources | None = None


class PodStatus(Wire):
    phase: str = ""
    reason: str = ""
    start_time: datetime | None = None
    nominated_node_name: str = ""
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None
    resource_claim_statuses: list[PodClaim] | None = None
    extended_resource_claim_status: ExtendedClaim | None = None


class Pod(Object):
    spec: PodSpec | None = None
    status: PodStatus | None = None

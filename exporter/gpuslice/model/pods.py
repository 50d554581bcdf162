"""A Kubernetes pod, cut down to what gpuslice reads. Replicas share one PodSpec, which keeps a big cluster small."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from gpuslice.model.frozen import EMPTY
from gpuslice.model.quantity import Amounts


class PodRef(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True, slots=True)
class Container:
    requests: Amounts = EMPTY
    sidecar: bool = False


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class NodeTerm:
    """One alternative of a required node affinity. All of its requirements must hold."""

    expressions: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()


@dataclass(frozen=True, slots=True)
class Constraints:
    """Which nodes a pod accepts, whatever its size."""

    node_selector: Mapping[str, str] = EMPTY
    affinity: tuple[NodeTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()


@dataclass(frozen=True, slots=True)
class PodSpec:
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    pod_requests: Amounts = EMPTY
    overhead: Amounts = EMPTY
    constraints: Constraints = Constraints()
    priority: int = 0
    scheduler: str = "default-scheduler"
    gates: tuple[str, ...] = ()
    local_storage: bool = False
    unmodelled: tuple[str, ...] = ()
    """Scheduling rules that the pod uses and gpuslice does not evaluate, such as "pod anti-affinity"."""
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Analyses look a spec up once for every pod, so its deep hash is computed only once.
        object.__setattr__(self, "_hash", hash(tuple(getattr(self, f.name) for f in fields(self) if f.compare)))

    def __hash__(self) -> int:
        return self._hash


@dataclass(frozen=True, slots=True)
class Owner:
    kind: str
    name: str


@dataclass(frozen=True, slots=True)
class PodClaim:
    """A ResourceClaim, or the template from which one is yet to be made."""

    claim: str = ""
    template: str = ""


@dataclass(frozen=True, slots=True)
class Waiting:
    """What the scheduler has said about an unbound pod."""

    message: str = ""
    nominated_node: str = ""


@dataclass(frozen=True, slots=True)
class Runtime:
    """What ties a pod to processes on its node. Only the node exporter keeps it."""

    uids: tuple[str, ...] = ()
    """A static pod's cgroup carries the hash of its manifest, not the UID of its mirror pod, so there can be two."""
    container_ids: tuple[str, ...] = ()
    running_init_ids: tuple[str, ...] = ()
    borrows_gpu: bool = False
    """It has a KAI Scheduler fraction, so a reservation pod holds the card for it."""
    rejected_at: float | None = None
    """When the kubelet refused to admit it."""


@dataclass(frozen=True, slots=True)
class Pod:
    namespace: str
    name: str
    spec: PodSpec = PodSpec()
    node: str = ""
    phase: str = "Running"
    created: float | None = None
    deleting: bool = False
    controller: Owner | None = None
    workload: Owner | None = None
    """The controller as people name it: a Deployment, not its ReplicaSet."""
    claims: tuple[PodClaim, ...] = ()
    waiting: Waiting | None = None
    runtime: Runtime | None = None
    labels: Mapping[str, str] = EMPTY
    pinned: bool = False
    """An annotation marks it as not safe to evict."""

    @property
    def ref(self) -> PodRef:
        return PodRef(self.namespace, self.name)

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

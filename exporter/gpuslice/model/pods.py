"""A Kubernetes pod, cut down to what gpuslice reads. Replicas share one PodSpec, which keeps a big cluster small."""

from collections.abc import Mapping
from dataclasses import field, fields
from operator import attrgetter
from typing import NamedTuple

from gpuslice.model.fractions import CardWish, Promise
from gpuslice.model.frozen import EMPTY, frozen
from gpuslice.model.quantity import Amounts
from gpuslice.model.selectors import NodeTerm, Selector
from gpuslice.model.volumes import VolumeRequest

DEFAULT_SCHEDULER = "default-scheduler"


class PodRef(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@frozen
class Container:
    requests: Amounts = EMPTY
    sidecar: bool = False


@frozen
class Toleration:
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


@frozen
class Constraints:
    """Which nodes a pod accepts, whatever its size."""

    node_selector: Mapping[str, str] = EMPTY
    affinity: tuple[NodeTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.node_selector, self.affinity, self.tolerations)))

    def __hash__(self) -> int:
        return self._hash


@frozen
class PodTerm:
    """One term of a required pod affinity or anti-affinity: which pods, and how near."""

    topology_key: str
    selector: Selector
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


@frozen
class Spread:
    """A topology spread constraint that the scheduler must satisfy."""

    term: PodTerm
    max_skew: int = 1
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


class HostPort(NamedTuple):
    port: int
    protocol: str = "TCP"
    address: str = ""
    """Empty for all of the node's addresses."""


class DomainRequest(NamedTuple):
    """What a pod asks of a queue that places pods by topology. Levels are node labels."""

    level: str = ""
    is_required: bool = False
    group: str = ""
    """Sets of pods with the same name share their domain."""
    slice_level: str = ""
    slice_size: int = 0
    contradicts_itself: bool = False


class OneDomain(NamedTuple):
    """A queue's rule that a group of pods runs on nodes that agree in some labels, the widest first."""

    group: str
    levels: tuple[str, ...]
    slice_levels: tuple[str, ...] = ()
    """Where there are any, each `slice_size` of these pods must agree in them too."""
    slice_size: int = 1


@frozen
class PodSpec:
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    pod_requests: Amounts = EMPTY
    overhead: Amounts = EMPTY
    constraints: Constraints = Constraints()
    priority: int = 0
    preempts: bool = True
    """Its preemptionPolicy lets it evict pods of lower priority."""
    priority_class: str = ""
    scheduler: str = DEFAULT_SCHEDULER
    gates: tuple[str, ...] = ()
    local_storage: bool = False
    unmodelled: tuple[str, ...] = ()
    """What the pod uses that can steer the scheduler and that gpuslice does not evaluate."""
    pod_affinity: tuple[PodTerm, ...] = ()
    pod_anti_affinity: tuple[PodTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    card_wishes: tuple[CardWish, ...] = ()
    within: OneDomain | None = None
    """Only on a pod as its queue would let it through. No filter sees it, since it is about the whole group."""
    has_extended_resources: bool = field(init=False, repr=False, compare=False)
    """A request of 0, which charts often write, is none."""
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Analyses look a spec up once for every pod, so its deep hash is computed only once.
        object.__setattr__(self, "_hash", hash(_compared_fields(self)))
        names = [name for each in self.containers + self.init_containers for name, n in each.requests.items() if n]
        object.__setattr__(self, "has_extended_resources", "/" in "".join((*names, *self.overhead)))

    def __hash__(self) -> int:
        return self._hash


_compared_fields = attrgetter(*(each.name for each in fields(PodSpec) if each.compare))


@frozen
class Owner:
    kind: str
    name: str
    api_version: str = field(default="", compare=False)
    """Kept only where the owner is to be looked up."""


@frozen
class PodClaim:
    """A ResourceClaim, or the template from which one is yet to be made."""

    claim: str = ""
    template: str = ""


@frozen
class PodVolume:
    """A PersistentVolumeClaim that a pod mounts."""

    claim: str
    template: VolumeRequest | None = None
    """For a claim that is made anew for each pod."""


@frozen
class Membership:
    """The group that a pod's own labels, annotations or owner put it in. Not every group is a gang."""

    kind: str
    name: str
    size: int | None = None
    """The least number of pods that the group needs, where the pod itself tells."""
    placeholder: bool = False
    """The pod only keeps room for a member."""


@frozen
class Waiting:
    """What the scheduler has said about an unbound pod."""

    message: str = ""
    nominated_node: str = ""


@frozen
class Runtime:
    """What ties a pod to processes on its node. Only the node exporter keeps it."""

    uids: tuple[str, ...] = ()
    """A static pod's cgroup carries the hash of its manifest, not the UID of its mirror pod, so there can be two."""
    container_ids: tuple[str, ...] = ()
    running_init_ids: tuple[str, ...] = ()
    borrows_gpu: bool = False
    """It has a part of a card that a reservation pod holds for it."""


@frozen
class Rejection:
    """The kubelet's refusal to admit a pod that the scheduler gave it, or to keep it."""

    reason: str
    message: str
    at: float | None
    about_devices: bool


@frozen
class Crash:
    """A container that keeps ending."""

    container: str
    restarts: int
    backing_off: bool
    last: float | None
    message: str


@frozen
class Progress:
    """What the kubelet reports of a bound pod that is starting, failing or ending. One that just runs has none."""

    starting: bool = False
    since: float | None = None
    """When it began to start."""
    advanced: float | None = None
    """When it last got a step further. An error from before then is over."""
    error: str = ""
    step: str = ""
    """What it is doing, where that is no error."""
    crash: Crash | None = None
    deleted: float | None = None
    """Its deletion time, which is the end of its grace period."""
    finalizers: tuple[str, ...] = ()


class Revision(NamedTuple):
    """Which version of a workload a pod is, where a new version's pods start before the old ones go."""

    kind: str
    name: str
    version: str
    fix: str = ""
    """How to let the old pods go first."""


@frozen
class Pod:
    namespace: str
    name: str
    spec: PodSpec = PodSpec()
    node: str = ""
    phase: str = "Running"
    created: float | None = None
    started: float | None = None
    deleting: bool = False
    preempted: bool = False
    """The scheduler has chosen it as a victim."""
    controller: Owner | None = None
    workload: Owner | None = None
    """The controller as people name it: a Deployment, not its ReplicaSet."""
    claims: tuple[PodClaim, ...] = ()
    waiting: Waiting | None = None
    runtime: Runtime | None = None
    labels: Mapping[str, str] = EMPTY
    pinned_until: float = 0
    """Until when an annotation marks it as not safe to evict. It is infinite for a mark that has no end."""
    volumes: tuple[PodVolume, ...] = ()
    not_ready: bool = False
    """Its Ready condition is there, and is not True."""
    group: Membership | None = None
    written_spec: PodSpec | None = None
    """Where the scheduler met a request with a claim of its own making: the spec with that request still in it."""
    refusal: Rejection | None = None
    eviction: Rejection | None = None
    promise: Promise | None = None
    domain_request: DomainRequest | None = None
    progress: Progress | None = None
    revision: Revision | None = None

    @property
    def ref(self) -> PodRef:
        return tuple.__new__(PodRef, (self.namespace, self.name))  # This takes half the time of calling PodRef.

    key = ref

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def may_use_devices(self) -> bool:
        """Which resources are GPUs is a setting, and all of those are extended resources."""
        return bool(self.claims or self.spec.has_extended_resources or self.spec.card_wishes)

    @property
    def is_placeholder(self) -> bool:
        return self.group is not None and self.group.placeholder

    @property
    def is_reservation(self) -> bool:
        return self.promise is not None and self.promise.reserves

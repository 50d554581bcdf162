"""What a name stands for: a pod, or any owner with all that is below it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpuslice.causes.waits import Waits
from gpuslice.cluster.fractions import card_request
from gpuslice.cluster.units import gpu_request
from gpuslice.kinds.marks import OwnerLabel
from gpuslice.model.cluster import Cluster
from gpuslice.model.frozen import frozen
from gpuslice.model.jobs import Job, JobRef, Ownership
from gpuslice.model.pods import Pod
from gpuslice.model.resources import GpuResources


@frozen
class Named:
    subject: JobRef
    pods: Sequence[Pod]
    """The pod itself, or those below it that ask for GPUs."""
    waits: Waits
    has_loop: bool = False
    """It is among its own owners."""
    others: Sequence[Pod] = ()
    """The pods below it that ask for no GPU."""


class Ownerships:
    def __init__(
        self, waits: Waits, pods: Sequence[Pod], others: Sequence[Ownership | Job], resources: GpuResources
    ) -> None:
        self.pods = {_ref(pod): pod for pod in pods}
        self.owned: dict[JobRef, set[JobRef]] = defaultdict(set)
        for owner, owned in _links(waits, pods, others, resources):
            self.owned[owner].update([owned] if owned else ())

    def below(self, start: JobRef) -> set[JobRef]:
        found: set[JobRef] = set()
        unvisited = [start]
        while unvisited:
            new = self.owned.get(unvisited.pop(), set()) - found
            found |= new
            unvisited += new
        return found


def find_named(waits: Waits, cluster: Cluster, resources: GpuResources, namespace: str, name: str) -> list[Named]:
    """One for each namespace that has the name. An empty namespace is any. A pod comes before an owner."""
    if own := [pod for pod in cluster.pods if pod.name == name and namespace in ("", pod.namespace)]:
        return [Named(_ref(pod), [pod], _narrowed(waits, {_ref(pod)})) for pod in own]
    pods = [pod for pod in cluster.pods if namespace in ("", pod.namespace)]
    others = [item for item in cluster.others if isinstance(item, Ownership | Job)]
    tree, by_namespace = Ownerships(waits, pods, others, resources), defaultdict(list)
    for ref in sorted(ref for ref in tree.owned if ref.name == name and namespace in ("", ref.namespace)):
        by_namespace[ref.namespace].append(ref)
    return [_named(waits, tree, resources, refs) for refs in by_namespace.values()]


def _named(waits: Waits, tree: Ownerships, resources: GpuResources, refs: list[JobRef]) -> Named:
    """Objects of several kinds can have the name. It stands for all, and is called by the topmost."""
    reach = {ref: tree.below(ref) for ref in refs}
    subject, found = max(refs, key=lambda ref: len(reach[ref])), set(refs).union(*reach.values())
    pods = [pod for ref, pod in tree.pods.items() if ref in found]
    own = [pod for pod in pods if _may_hold_gpus(pod, resources)]
    others = sorted((pod for pod in pods if not _may_hold_gpus(pod, resources)), key=_ref)
    return Named(subject, own, _narrowed(waits, found), any(ref in reach[ref] for ref in refs), others)


def _ref(pod: Pod) -> JobRef:
    return JobRef(pod.namespace, "Pod", pod.name)


def _may_hold_gpus(pod: Pod, resources: GpuResources) -> bool:
    return bool(pod.claims or gpu_request(pod.spec, resources) or card_request(pod.spec, resources))


def _links(
    waits: Waits, pods: Sequence[Pod], others: Sequence[Ownership | Job], resources: GpuResources
) -> Iterator[tuple[JobRef, JobRef | None]]:
    """Each owner with something that it owns, or with None if only its existence is known."""
    labels = resources.integrations.every(OwnerLabel)

    def labelled(namespace: str, own: Mapping[str, str]) -> Iterator[JobRef]:
        return (JobRef(namespace, each.kind, own[each.key]) for each in labels if each.key in own)

    for pod in pods:
        own = _ref(pod)
        above = (each for each in (pod.controller, pod.workload, pod.group, pod.revision) if each)
        yield from ((JobRef(pod.namespace, each.kind, each.name), own) for each in above)
        yield from ((owner, own) for owner in labelled(pod.namespace, pod.labels))
    for item in others:
        yield item.key, None
        owners = item.owners if isinstance(item, Ownership) else filter(None, [item.owner])
        yield from ((JobRef(item.key.namespace, each.kind, each.name), item.key) for each in owners)
    for each in waits.jobs:
        yield each.job, None
        yield from ((each.job, _ref(pod)) for pod in (*each.placed, *each.waiting) if _ref(pod) != each.job)
        owners_by_label = labelled(each.job.namespace, each.example.labels) if each.example else ()
        yield from ((owner, each.job) for owner in owners_by_label if owner != each.job)


def _narrowed(waits: Waits, refs: set[JobRef]) -> Waits:
    names = {ref.name for ref in refs}
    uncounted = tuple(ref for ref in waits.uncounted.waiting if JobRef(ref.namespace, "Pod", ref.name) in refs)
    return replace(
        waits,
        pending_pods=[each for each in waits.pending_pods if each.pod.name in names and _ref(each.pod) in refs],
        jobs=[each for each in waits.jobs if each.job in refs or any(_ref(pod) in refs for pod in each.waiting)],
        unsettled=[each for each in waits.unsettled if each.pod.name in names and _ref(each.pod) in refs],
        uncounted=waits.uncounted._replace(waiting=uncounted),
        unjudged=tuple(ref for ref in waits.unjudged if ref in refs),
    )

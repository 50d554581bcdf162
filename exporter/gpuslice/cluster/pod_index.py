"""The unfinished pods, indexed for what the filters ask. Adding or removing one touches only its own entries."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from gpuslice.cluster.pod_terms import anchor, resolve
from gpuslice.cluster.units import add_request, holds, is_pending
from gpuslice.model.frozen import EMPTY
from gpuslice.model.pods import Pod, PodRef, PodTerm

K = TypeVar("K", bound=Hashable)


class PodsBy(Generic[K]):
    """Pods under keys. A key goes with its last pod."""

    def __init__(self) -> None:
        self.groups: dict[K, dict[PodRef, Pod]] = {}

    def __getitem__(self, key: K) -> Collection[Pod]:
        return self.groups.get(key, EMPTY).values()

    def update(self, key: K, ref: PodRef, pod: Pod | None) -> None:
        if pod is not None:
            self.groups.setdefault(key, {})[ref] = pod
        elif (group := self.groups.get(key)) is not None:
            group.pop(ref, None)
            if not group:
                del self.groups[key]


class PodsOnNodes:
    """Every bound pod is here. A node has few, so a list serves, at a quarter of a dict's memory."""

    def __init__(self) -> None:
        self.groups: dict[str, list[Pod]] = {}

    def __getitem__(self, node: str) -> Collection[Pod]:
        return self.groups.get(node, ())

    def update(self, pod: Pod, *, present: bool) -> None:
        if present:
            self.groups.setdefault(pod.node, []).append(pod)
        elif others := [each for each in self.groups[pod.node] if each is not pod]:
            self.groups[pod.node] = others
        else:
            del self.groups[pod.node]


class PodIndex:
    def __init__(self, pods: Mapping[PodRef, Pod]) -> None:
        """`pods` is the state's own mapping of them all, whose keys an index can share."""
        self._pods = pods
        self.pending: dict[PodRef, Pod] = {}
        self.nominated: dict[PodRef, Pod] = {}
        """Pending pods for which the scheduler keeps room on a node."""
        self.rejected: dict[PodRef, Pod] = {}
        """The failed pods that their kubelet refused or evicted. No other finished pod is kept."""
        self.on_node = PodsOnNodes()
        self.by_port = PodsBy[tuple[int, str]]()
        self.by_volume_claim = PodsBy[tuple[str, str]]()
        self.by_group = PodsBy[tuple[str, str, str]]()
        self.by_rollout = PodsBy[tuple[str, str, str]]()
        """The bound pods of all revisions of a workload, if they may use devices."""
        self.by_anti_affinity = PodsBy[PodTerm]()
        self._terms: dict[tuple[str, str] | None, set[PodTerm]] = {}
        """The terms of `by_anti_affinity`, by the label that a pod must have to match."""
        self._by_label: dict[str, PodsBy[str]] = {}
        """Only for the keys that a selector has asked about."""
        self._requested: dict[str, dict[str, int]] = {}

    def requested(self, node: str) -> Mapping[str, int]:
        return self._requested.get(node, EMPTY)

    def bound(self) -> Iterator[Pod]:
        return (pod for pods in self.on_node.groups.values() for pod in pods)

    def candidates(self, term: PodTerm) -> Iterable[Pod]:
        """Bound pods, among which are all that match the term."""
        if (required := anchor(term.selector)) is None:
            return () if term.selector is None else self.bound()
        if (by_value := self._by_label.get(required.key)) is None:
            by_value = self._by_label[required.key] = PodsBy()
            for ref, pod in self._pods.items():
                if required.key in pod.labels and holds(pod):
                    by_value.update(pod.labels[required.key], ref, pod)
        return [pod for value in set(required.values) for pod in by_value[value]]

    def terms_near(self, labels: Mapping[str, str]) -> set[PodTerm]:
        """Bound pods' anti-affinity terms, among which are all that match a pod with these labels."""
        if not self._terms:
            return set()
        found = set(self._terms.get(None, ()))
        for label in labels.items():
            if label in self._terms:
                found |= self._terms[label]
        return found

    def update(self, ref: PodRef, pod: Pod, *, present: bool) -> None:
        if pod.refusal or pod.eviction:
            if present:
                self.rejected[ref] = pod
            else:
                del self.rejected[ref]
        if pod.finished:
            return
        entry = pod if present else None
        if pod.group:
            self.by_group.update((pod.namespace, pod.group.kind, pod.group.name), ref, entry)
        if pod.node:
            self._update_bound(ref, pod, entry)
        elif not present:
            self.pending.pop(ref, None)
            self.nominated.pop(ref, None)
        elif is_pending(pod):
            self.pending[ref] = pod
            if pod.waiting and pod.waiting.nominated_node:
                self.nominated[ref] = pod

    def _update_bound(self, ref: PodRef, pod: Pod, entry: Pod | None) -> None:
        self.on_node.update(pod, present=entry is not None)
        if pod.node in self.on_node.groups:
            add_request(self._requested.setdefault(pod.node, {}), pod.spec, 1 if entry else -1)
        else:
            del self._requested[pod.node]
        for key, by_value in self._by_label.items():
            if key in pod.labels:
                by_value.update(pod.labels[key], ref, entry)
        if pod.revision:
            self.by_rollout.update((pod.namespace, pod.revision.kind, pod.revision.name), ref, entry)
        for port in pod.spec.host_ports:
            self.by_port.update((port.port, port.protocol), ref, entry)
        for volume in pod.volumes:
            self.by_volume_claim.update((pod.namespace, volume.claim), ref, entry)
        for written in pod.spec.pod_anti_affinity:
            term = resolve(written, pod)
            self.by_anti_affinity.update(term, ref, entry)
            self._file_term(term, present=term in self.by_anti_affinity.groups)

    def _file_term(self, term: PodTerm, *, present: bool) -> None:
        required = anchor(term.selector)
        for key in [(required.key, value) for value in required.values] if required else [None]:
            terms = self._terms.setdefault(key, set())
            if present:
                terms.add(term)
            else:
                terms.discard(term)
            if not terms:
                del self._terms[key]

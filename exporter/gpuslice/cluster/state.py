"""A cluster as the scheduler sees it. It takes changes one at a time, and redoes only what they touch."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, Protocol, TypeVar

from gpuslice.cluster import units
from gpuslice.cluster.leftovers import offered_units
from gpuslice.cluster.node_sets import Groups, Levels, NodeIndex, NodeSet
from gpuslice.cluster.pod_index import PodIndex
from gpuslice.cluster.work import Allowance
from gpuslice.model.cluster import Change, Cluster, ClusterObject, Unread
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod, PodRef
from gpuslice.model.resources import GpuResources

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

Claimant = tuple[int, PodRef | None] | None
"""Whom room is counted for: a priority, and the pod if room is kept for itself. None where none is kept for anyone."""


@dataclass(slots=True)
class _Tracked(Generic[T]):
    value: T
    version: int


class LiveIndex(Protocol):
    """An integration's view of some objects, which the state keeps current."""

    def update(self, item: Any, *, present: bool) -> Iterable[str]:
        """It is told of every object, and returns the nodes that the change touches."""


L = TypeVar("L", bound=LiveIndex)


class ClusterState:
    def __init__(self, cluster: Cluster, resources: GpuResources) -> None:
        self.resources = resources
        self.integrations = resources.integrations
        self.allowance = Allowance()
        self.version = 0
        self._objects: dict[type, dict[Any, Any]] = defaultdict(dict)
        self.pods = PodIndex(self._objects[Pod])
        self._nodes: NodeIndex | None = None
        self._touched: dict[str, int] = {}
        """The version at which something on each node last changed, oldest first."""
        self._momentary: dict[Hashable, Any] = {}
        self._lasting: dict[Hashable, Any] = {}
        self._unused: dict[Hashable, Any] = {}
        self._indexes: dict[type, dict[Hashable, Any]] = {}
        self._live: dict[type, Any] = {}
        self._undo: list[list[Change]] = []
        for item in cluster.objects():
            self.put(item)

    def of(self, kind: type[T]) -> Mapping[Any, T]:
        """The objects of one type, by their key."""
        return self._objects[kind]

    def indexed(self, kind: type[T], key: Callable[[T], Hashable]) -> Mapping[Hashable, list[T]]:
        """The objects of one type by another key. The index is kept until one of them changes."""
        indexes = self._indexes.setdefault(kind, {})
        if key not in indexes:
            indexes[key] = {}
            for _, item in sorted(self.of(kind).items()):
                indexes[key].setdefault(key(item), []).append(item)
        found: Mapping[Hashable, list[T]] = indexes[key]
        return found

    def live(self, kind: type[L]) -> L:
        """The one index of this class. It is made when it is first asked for."""
        if kind not in self._live:
            self._live[kind] = kind()
            for item in chain.from_iterable(objects.values() for objects in self._objects.values()):
                self._live[kind].update(item, present=True)
        found: L = self._live[kind]
        return found

    def unread(self, plural: str) -> Unread | None:
        return self.of(Unread).get(plural)

    @property
    def nodes(self) -> NodeIndex:
        if self._nodes is None:
            self._nodes = NodeIndex(self.of(Node).values())
            self._touched.clear()
        return self._nodes

    def snapshot(self, *kinds: type) -> Cluster:
        """The nodes, the pods and the objects of these other kinds, as they are now."""
        others = (item for kind in kinds for item in self._objects[kind].values())
        return Cluster(tuple(self.nodes.listed), tuple(self.of(Pod).values()), tuple(others))

    def whole(self) -> Cluster:
        return self.snapshot(*(kind for kind in self._objects if kind not in (Node, Pod)))

    def put(self, item: ClusterObject) -> None:
        self._replace(type(item), item.key, item)

    def remove(self, item: ClusterObject) -> None:
        self._replace(type(item), item.key, None)

    def apply(self, changes: Iterable[Change]) -> None:
        for item, present in changes:
            self._replace(type(item), item.key, item if present else None)

    @contextmanager
    def fork(self) -> Iterator[None]:
        """Changes within the block are a trial, and are taken back at its end."""
        self._undo.append([])
        try:
            yield
        finally:
            changes, outer = self._undo.pop(), self._undo
            self._undo = []
            self.apply(reversed(changes))
            self._undo = outer

    def _replace(self, kind: type, key: Any, new: Any) -> None:
        objects = self._objects[kind]
        old = objects.get(key)
        if old is new:
            return
        if new is None:
            del objects[key]
        else:
            objects[key] = new
        if self._undo:
            self._undo[-1].append(Change(new, False) if old is None else Change(old, True))
        self.version += 1
        self._indexes.pop(kind, None)
        if self._momentary:
            self._momentary = {}
        if kind is Node:
            self._nodes, self._lasting, self._unused = None, {}, {}
        if old is not None:
            self._index(key, old, present=False)
        if new is not None:
            self._index(key, new, present=True)

    def _index(self, key: Any, item: Any, *, present: bool) -> None:
        touched: Iterable[str] = ()
        if isinstance(item, Pod):
            self.pods.update(key, item, present=present)
            touched = (item.node or (item.waiting.nominated_node if item.waiting else ""),)
        for index in self._live.values():
            touched = (*touched, *index.update(item, present=present))
        if self._nodes is not None:
            for node in touched:
                if node in self._nodes.position:
                    self._touched.pop(node, None)
                    self._touched[node] = self.version

    def touched_since(self, version: int) -> Iterator[str]:
        """The nodes whose pods, claims or devices have changed."""
        for node in reversed(self._touched):
            if self._touched[node] <= version:
                return
            yield node

    def momentary(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """A result that is kept until anything changes."""
        if key not in self._momentary:
            result = work_out()
            self._momentary[key] = result
        found: T = self._momentary[key]
        return found

    def lasting(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """A result that is kept until a Node object changes, or until nobody has asked for it between two sweeps."""
        if key not in self._lasting:
            self._lasting[key] = self._unused.pop(key) if key in self._unused else work_out()
        found: T = self._lasting[key]
        return found

    def sweep(self) -> None:
        self._lasting, self._unused, self._momentary = {}, self._lasting, {}

    def forget(self) -> None:
        """Free every result now. Some refer to the state, so they would otherwise wait for the garbage collector."""
        self._lasting, self._unused, self._momentary = {}, {}, {}

    def per_node(self, key: Hashable, work_out: Callable[[Node], T]) -> list[T]:
        """A result for each node in order, worked out again only for those that were touched."""
        return self._tracked(key, work_out, list)

    def levels(self, key: Hashable, work_out: Callable[[Node], int]) -> Levels:
        return self._tracked(key, work_out, Levels)

    def groups(self, key: Hashable, work_out: Callable[[Node], K]) -> Mapping[K, NodeSet]:
        found: Groups[K] = self._tracked(key, work_out, Groups)
        return found.nodes

    def _tracked(self, key: Hashable, work_out: Callable[[Node], Any], gather: Callable[[list[Any]], T]) -> T:
        nodes = self.nodes
        tracked: _Tracked[Any] = self.lasting(
            key, lambda: _Tracked(gather([work_out(node) for node in nodes.listed]), self.version)
        )
        if tracked.version != self.version:
            for name in self.touched_since(tracked.version):
                tracked.value[nodes.position[name]] = work_out(nodes.by_name[name])
            tracked.version = self.version
        found: T = tracked.value
        return found

    def claimant(self, pod: Pod) -> Claimant:
        if not self.pods.nominated:
            return None
        return pod.spec.priority, pod.ref if pod.ref in self.pods.nominated else None

    def nominees(self, claimant: Claimant) -> Mapping[str, list[Pod]]:
        """By node, the nominated pods that come first: those of the same or a higher priority."""

        def find() -> dict[str, list[Pod]]:
            found = defaultdict(list)
            for ref, pod in sorted(self.pods.nominated.items()):
                node = pod.waiting.nominated_node if pod.waiting else ""
                if claimant and pod.spec.priority >= claimant[0] and ref != claimant[1] and node in self.nodes.by_name:
                    found[node].append(pod)
            return dict(found)

        return self.momentary(("nominees", claimant), find)

    def room(self, node: Node, resource: str, claimant: Claimant = None) -> int:
        """What is allocatable, and neither requested nor kept for a nominated pod."""
        left = units.room(node, self.pods.requested(node.name), resource)
        for pod in self.nominees(claimant).get(node.name, ()) if claimant else ():
            left -= units.whole_request(pod.spec).get(resource, 0)
        return left

    def free(self, resource: str, claimant: Claimant = None) -> Levels:
        """Each node's `room`."""

        def work_out() -> Levels:
            levels = self.levels(("free", resource), lambda node: self.room(node, resource))
            if nominees := self.nominees(claimant):
                levels = levels.copy()
                for name in nominees:
                    levels[self.nodes.position[name]] = self.room(self.nodes.by_name[name], resource, claimant)
            return levels

        return self.momentary(("free", resource, claimant), work_out)

    def allocatable(self, resource: str) -> Levels:
        return self.lasting(
            ("allocatable", resource), lambda: Levels([n.allocatable.get(resource, 0) for n in self.nodes.listed])
        )

    def advertised(self, resource: str) -> Levels:
        return self.lasting(
            ("advertised", resource), lambda: Levels([offered_units(n, resource) for n in self.nodes.listed])
        )

    def gpu_resources(self) -> list[str]:
        """The GPU resources that any node advertises."""

        def find() -> list[str]:
            names = {name for node in self.nodes.listed for name in node.capacity if offered_units(node, name) > 0}
            return sorted(name for name in names if name in self.resources)

        return self.lasting("GPU resources", find)

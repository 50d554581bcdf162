"""How many pods of each of many shapes fit on each of many nodes, without trying every pair."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from operator import itemgetter, or_
from typing import NamedTuple

from gpuslice.cluster.node_sets import NodeSet

_MOST_COPIES = 1000
"""No kubelet runs more pods, however small its units are."""
_CPU, _MEMORY = itemgetter(1), itemgetter(2)


class Size(NamedTuple):
    """What a pod asks for, or what a node has free."""

    units: int
    cpu: int
    memory: int


def by_units(pods: Iterable[Size]) -> dict[int, list[Size]]:
    found = defaultdict(list)
    for pod in pods:
        found[pod.units].append(pod)
    return found


def usable_units(pods: Mapping[int, Sequence[Size]], rooms: Sequence[Size]) -> int:
    """The units that copies of each pod could use in all these rooms, added up over the pods, which are `by_units`."""
    return sum(units * _copies(units, alike, rooms) for units, alike in pods.items())


def _copies(units: int, pods: Sequence[Size], rooms: Sequence[Size]) -> int:
    """A room takes an nth copy of the pods that fit into an nth of it."""
    cpus, most_memory = sorted(map(_CPU, pods)), max(map(_MEMORY, pods))
    copies, short_of_memory = 0, []
    for free, cpu, memory in rooms:
        for n in range(1, min(_MOST_COPIES, free // units) + 1):
            if memory // n >= most_memory:
                copies += bisect_right(cpus, cpu // n)
            else:
                short_of_memory.append((cpu // n, memory // n))
    return copies + _fitting(pods, short_of_memory) if short_of_memory else copies


def _fitting(pods: Sequence[Size], parts: Iterable[tuple[int, int]]) -> int:
    """The pairs of a pod and a part, with its CPU and memory, that it fits into. It takes one sweep over CPU."""
    memories: list[int] = []
    pairs, left = 0, sorted(pods, key=_CPU, reverse=True)
    for cpu, memory in sorted(parts, key=itemgetter(0)):
        while left and left[-1].cpu <= cpu:
            insort(memories, left.pop().memory)
        pairs += bisect_right(memories, memory)
    return pairs


class _Ranking:
    """The nodes that have at least so much of something. It is asked far too often for Levels."""

    def __init__(self, amounts: dict[int, int]) -> None:
        ranked = sorted(amounts, key=amounts.__getitem__, reverse=True)
        so_far = accumulate((1 << position for position in ranked), or_)
        nodes = dict(zip(map(amounts.__getitem__, ranked), so_far, strict=True))  # Of equal amounts the last stays.
        self.amounts, self.nodes = list(reversed(nodes)), [*reversed(nodes.values()), 0]

    def at_least(self, amount: int) -> NodeSet:
        return self.nodes[bisect_left(self.amounts, amount)]


class Rooms:
    def __init__(self, by_position: Mapping[int, Size]) -> None:
        rooms = {position: room for position, room in by_position.items() if room.units}
        self._units, self._cpu, self._memory = (_Ranking({at: room[n] for at, room in rooms.items()}) for n in range(3))

    def copies(self, shape: Size, among: NodeSet) -> Iterator[NodeSet]:
        """The nodes that have room for one such pod, then those with room for two, and so on."""
        units, cpu, memory = shape
        while units <= _MOST_COPIES * shape.units and (among := among & self._units.at_least(units)):
            among &= self._cpu.at_least(cpu) & self._memory.at_least(memory)
            yield among
            units, cpu, memory = units + shape.units, cpu + shape.cpu, memory + shape.memory

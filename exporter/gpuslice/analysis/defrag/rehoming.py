"""Finding places for pods that leave a node."""

from collections.abc import Callable, Iterator, Sequence

from gpuslice.analysis.scheduling.placement import Board, copies, whole_request
from gpuslice.model.pods import Pod, PodSpec
from gpuslice.model.quantity import Amounts

_MOST_CHOICES = 2000


class Rehoming:
    """`check_time` raises when the search must end."""

    def __init__(self, board: Board, check_time: Callable[[], None]) -> None:
        self._board = board
        self._check_time = check_time
        self._homes: dict[PodSpec, dict[str, int]] = {}

    def has_a_home(self, pod: Pod) -> bool:
        return any(node != pod.node for node in self._homes_of(pod))

    def predict(self, pods: Sequence[Pod], taken: dict[str, Amounts] | None = None) -> list[str] | None:
        """A node for each pod in turn, or None. `taken` is the room left on the nodes used so far."""
        if not pods:
            return []
        for node, after in self._choices(pods, taken or {}):
            if (rest := self.predict(pods[1:], after)) is not None:
                return [node, *rest]
        return None

    def is_certain(self, pods: Sequence[Pod]) -> bool:
        """Whether every pod finds a place, whichever nodes the scheduler picks before it. False if too hard to show."""
        return all(self._has_room_to_spare(pod, pods[:place]) for place, pod in enumerate(pods)) or self._always_fits(
            pods, {}, iter(range(_MOST_CHOICES))
        )

    def _has_room_to_spare(self, pod: Pod, earlier: Sequence[Pod]) -> bool:
        request = whole_request(pod.spec)
        places = [count for node, count in self._homes_of(pod).items() if node != pod.node]
        # An earlier pod spoils at most one node, and there at most as many places as it is larger.
        spoiled = sum(
            max(-(-whole_request(other.spec).get(name, 0) // amount) for name, amount in request.items())
            for other in earlier
        )
        return len(places) > len(earlier) or sum(places) > spoiled

    def _always_fits(self, pods: Sequence[Pod], taken: dict[str, Amounts], tries: Iterator[int]) -> bool:
        if not pods:
            return True
        fits = False
        for _, after in self._choices(pods, taken):
            if next(tries, None) is None or not self._always_fits(pods[1:], after, tries):
                return False
            fits = True
        return fits

    def _homes_of(self, pod: Pod) -> dict[str, int]:
        """How many such pods each node takes, the likeliest node first."""
        if (homes := self._homes.get(pod.spec)) is None:
            self._check_time()
            places = self._board.fit(self._board.need(pod))
            homes = self._homes[pod.spec] = {node: places[node] for node in sorted(places, key=self._crowding)}
        return homes

    def _crowding(self, node: str) -> float:
        """The default scheduler prefers the node with the most CPU and memory to spare."""
        room, allocatable = self._board.room(node), self._board.nodes[node].allocatable
        return -sum(room.get(name, 0) / (allocatable.get(name) or 1) for name in ("cpu", "memory"))

    def _choices(self, pods: Sequence[Pod], taken: dict[str, Amounts]) -> Iterator[tuple[str, dict[str, Amounts]]]:
        request = whole_request(pods[0].spec)
        for node in self._homes_of(pods[0]):
            self._check_time()
            room = taken.get(node) or self._board.room(node)
            if node != pods[0].node and copies(request, room):
                yield node, {**taken, node: {name: left - request.get(name, 0) for name, left in room.items()}}

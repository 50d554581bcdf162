"""Finding places for pods that leave a node."""

from collections.abc import Callable, Iterator, Sequence

from gpuslice.analysis.placement import Board, copies, whole_request
from gpuslice.model.pods import Pod, PodSpec
from gpuslice.model.quantity import Amounts


class Rehoming:
    """`check_time` raises when the search must end."""

    def __init__(self, board: Board, check_time: Callable[[], None]) -> None:
        self._board = board
        self._check_time = check_time
        self._homes: dict[PodSpec, list[str]] = {}

    def has_a_home(self, pod: Pod) -> bool:
        return any(node != pod.node for node in self._homes_of(pod)[:2])

    def predict(self, pods: Sequence[Pod], taken: dict[str, Amounts] | None = None) -> list[str] | None:
        """A node for each pod in turn, or None. `taken` is the room left on the nodes used so far."""
        if not pods:
            return []
        for node, after in self._choices(pods, taken or {}):
            if (rest := self.predict(pods[1:], after)) is not None:
                return [node, *rest]
        return None

    def is_certain(self, pods: Sequence[Pod], taken: dict[str, Amounts] | None = None) -> bool:
        """Whether every pod finds a place whichever nodes the scheduler picks for those before it."""
        taken = taken or {}
        # Each earlier pod spoils at most one node, and the node that they leave may be among the homes.
        if all(len(self._homes_of(pod)) > len(taken) + 1 + before for before, pod in enumerate(pods)):
            return True
        tried = False
        for _, after in self._choices(pods, taken):
            if not self.is_certain(pods[1:], after):
                return False
            tried = True
        return tried

    def _homes_of(self, pod: Pod) -> list[str]:
        if (homes := self._homes.get(pod.spec)) is None:
            self._check_time()
            homes = self._homes[pod.spec] = sorted(self._board.fit(self._board.need(pod)), key=self._crowding)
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

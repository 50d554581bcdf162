"""Why a pod waits. docs/pending.md has the table that this follows, row by row."""

import difflib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from gpuslice.analysis.scheduling.matching import barring_taints, is_available
from gpuslice.analysis.scheduling.mig_layout import find_recarvings
from gpuslice.analysis.scheduling.placement import Board, Need, lacking
from gpuslice.analysis.scheduling.supply import Ask, Stock
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Pod, PodSpec
from gpuslice.present.wording import amount_of, are, counted, some


class Cause(StrEnum):
    GATED = "gated"
    OTHER = "other"
    MIG_LAYOUT = "mig_layout"
    NO_SUCH_RESOURCE = "no_such_resource"
    SELECTOR = "selector"
    TAINT = "taint"
    TOO_LARGE = "too_large"
    CPU_MEMORY = "cpu_memory"
    FRAGMENTATION = "fragmentation"
    UNAVAILABLE = "unavailable"
    SHORTAGE = "shortage"


@dataclass(frozen=True, slots=True)
class Blocker:
    pod: Pod
    resource: str
    units: int
    cause: Cause
    detail: str

    @property
    def excuse(self) -> str:
        """Why this wait is ordinary queueing, if it is."""
        if self.pod.waiting and self.pod.waiting.nominated_node:
            return "preempting"
        if self.pod.spec.scheduler != PodSpec().scheduler:
            return "other_scheduler"
        return "negative_priority" if self.pod.spec.priority < 0 else ""


def explain(board: Board, pods: list[Pod]) -> Iterator[Blocker]:
    """One for each GPU resource of each pod. Pods of one shape are judged once."""
    known: dict[object, tuple[Cause, str]] = {}
    for pod in pods:
        need = board.need(pod)
        for ask in need.asks:
            if (verdict := known.get(key := (pod.spec, need.asks, need.unmodelled, ask))) is None:
                verdict = known[key] = _Inquiry(board, pod.spec, need, ask).verdict()
            yield Blocker(pod, ask.supply.resource, ask.units, *verdict)


class _Inquiry:
    """A method for each cause, which gives its sentence if it applies."""

    def __init__(self, board: Board, spec: PodSpec, need: Need, ask: Ask) -> None:
        self._board, self._spec, self._need, self._ask = board, spec, need, ask
        self._resource, self._stocks, self._units = ask.supply.resource, ask.supply.stocks, ask.units
        self._nodes = board.candidates(need.constraints, ask.supply)
        self._enough = [node for node in self._nodes.with_free_units if self._stocks[node.name].free >= ask.units]

    def verdict(self) -> tuple[Cause, str]:
        return next((cause, detail) for cause in Cause if (detail := getattr(self, f"_{cause}")()))

    def _gated(self) -> str | None:
        gates = self._spec.gates
        return f"It waits at the scheduling gate {some(gates)}, which its controller must remove." if gates else None

    def _other(self) -> str | None:
        if self._need.unknown:
            return f"The cause is unknown, because {self._need.unknown}."
        node = next((node for node in self._enough if self._board.copies_on(self._need, node.name)), None)
        if node is None:
            return None
        rules = list(self._need.unmodelled)
        if self._spec.scheduler != PodSpec().scheduler:
            rules.append(f"the scheduler {self._spec.scheduler}")
        suspects = f" It uses {some(rules, 9)}, which gpuslice does not model." if rules else ""
        return f"{node.name} has room for it, so the cause lies outside GPUs and size.{suspects}"

    def _mig_layout(self) -> str | None:
        for found in find_recarvings(self._board, self._need.constraints, self._ask):
            devices = some((f"{count} × {profile}" for profile, count in found.free_devices.items()), 9)
            profile = self._ask.supply.profile
            return (
                f"No {profile.name if profile else self._resource} is free, but {found.node} has {devices} free, "
                f"enough for {self._units} if it is repartitioned. Those devices may lie on different cards."
            )
        return None

    def _no_such_resource(self) -> str | None:
        if self._stocks or self._ask.supply.unselected:
            return None
        if classes := self._ask.supply.classes:
            return f"No node publishes a device of the class {some(classes)}; check that class and its driver."
        near = difflib.get_close_matches(self._resource, self._board.supplies, n=3, cutoff=0)
        hint = f"The nearest names are {some(near)}." if near else "None advertises any GPU; check the device plugin."
        return f"No node advertises {self._resource}. {hint}"

    def _selector(self) -> str | None:
        if self._nodes.matching:
            return None
        if self._ask.supply.unselected:
            return f"Its claims' selectors match no device of the class {some(self._ask.supply.classes)}."
        nodes = [self._board.nodes[name] for name in self._stocks]
        hints = []
        for key, value in self._need.constraints.node_selector.items():
            values = sorted({node.labels[key] for node in nodes if key in node.labels})
            if value not in values:
                hints.append(f" It wants {key}={value}, and they have {some(values) or 'no such label'}.")
        have = f"{counted(len(nodes), 'node')} with {self._resource}"
        return f"Its node selector and affinity match none of the {have}.{''.join(hints)}"

    def _taint(self) -> str | None:
        if self._nodes.eligible:
            return None
        taints = (taint for node in self._nodes.matching for taint in barring_taints(self._need.constraints, node))
        names = some(f"{taint.key}{'=' * bool(taint.value)}{taint.value}:{taint.effect}" for taint in taints)
        nodes = counted(len(self._nodes.matching), "matching node")
        return f"It does not tolerate {names}, which keeps it off the {nodes}."

    def _too_large(self) -> str | None:
        def short(node: Node) -> list[tuple[str, int, int]]:
            return self._shortfalls(node, lambda stock: stock.advertised, empty=True)

        if not all(short(node) for node in self._nodes.eligible):
            return None
        node = max(self._nodes.eligible, key=lambda node: min(has / needs for _, needs, has in short(node)))
        return f"It fits no eligible node even when empty. The nearest is {node.name}: {_gaps(short(node))}."

    def _cpu_memory(self) -> str | None:
        if not self._enough:
            return None
        node = self._enough[0]
        gaps = _gaps(self._shortfalls(node, lambda stock: stock.free))
        nodes = counted(len(self._enough), "node")
        return f"Enough units are free on {nodes}, but something else is short. On {node.name} {gaps} free."

    def _fragmentation(self) -> str | None:
        nodes, free = self._nodes.with_free_units, self._nodes.free_units
        if free < self._units or not nodes:
            return None
        most = self._stocks[nodes[0].name].free
        where = f"on {counted(len(nodes), 'node')}, at most {most} on one"
        return f"{are(free, 'unit')} free {where}, and it needs {self._units} together."

    def _unavailable(self) -> str | None:
        def trouble(node: Node) -> str:
            stock = self._stocks[node.name]
            if is_available(node, self._need.constraints):
                return counted(stock.free_if_healthy - stock.free, "unhealthy unit")
            return "cordoned" if node.cordoned else "not Ready"

        nodes = [
            node
            for node in self._nodes.eligible
            if self._stocks[node.name].free_if_healthy >= self._units
            and not self._shortfalls(node, lambda stock: stock.free_if_healthy)
        ]
        return f"It would fit on {some(f'{node.name} ({trouble(node)})' for node in nodes)}." if nodes else None

    def _shortage(self) -> str:
        nodes = counted(len(self._nodes.available), "available node")
        return f"{are(self._nodes.free_units, 'unit')} free on the {nodes} that it can use, and it needs {self._units}."

    def _shortfalls(
        self, node: Node, units: Callable[[Stock], int], *, empty: bool = False
    ) -> list[tuple[str, int, int]]:
        """Each resource of which the node has too little, with what the pod needs and what the node has."""
        room, others = node.allocatable if empty else self._board.room(node.name), self._need.others
        gpus = [
            (ask.supply.resource, ask.units, units(ask.supply.stocks.get(node.name, Stock(0, 0, 0))))
            for ask in self._need.asks
        ]
        rest = [(name, others[name], room.get(name, 0)) for name in lacking(others, room)]
        return [(name, needs, has) for name, needs, has in gpus if has < needs] + rest


def _gaps(shortfalls: list[tuple[str, int, int]]) -> str:
    needs = " and ".join(amount_of(name, amount) for name, amount, _ in shortfalls)
    has = " and ".join(amount_of(name, amount) for name, _, amount in shortfalls)
    return f"it needs {needs}, and the node has {has}"

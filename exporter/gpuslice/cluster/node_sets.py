"""Sets of nodes as the bits of an integer, so that one operation answers for thousands of nodes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Generic, TypeVar

from gpuslice.cluster.matching import satisfies
from gpuslice.model.nodes import Node
from gpuslice.model.selectors import NodeTerm, Requirement

NodeSet = int
"""Bit n is the nth node by name."""

K = TypeVar("K", bound=Hashable)


def positions(bits: int) -> Iterator[int]:
    """The bits that are set, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def singly(nodes: NodeSet) -> Iterator[NodeSet]:
    return (1 << position for position in positions(nodes))


class NodeIndex:
    """The nodes at one moment. It is made anew whenever one of them changes."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.listed = sorted(nodes, key=lambda node: node.name)
        self.by_name = {node.name: node for node in self.listed}
        self.position = {node.name: position for position, node in enumerate(self.listed)}
        self.all: NodeSet = (1 << len(self.listed)) - 1
        self._by_label: dict[str, dict[str, NodeSet]] = {}
        self._with_label: dict[str, NodeSet] = {}

    def one(self, name: str) -> NodeSet:
        position = self.position.get(name)
        return 0 if position is None else 1 << position

    def named(self, names: Iterable[str]) -> NodeSet:
        return union(map(self.one, names))

    def each(self, nodes: NodeSet) -> Iterator[Node]:
        return (self.listed[position] for position in positions(nodes))

    def names(self, nodes: NodeSet, most: int | None = None) -> tuple[str, ...]:
        return tuple(node.name for node in islice(self.each(nodes), most))

    def first(self, nodes: NodeSet) -> Node:
        return self.listed[(nodes & -nodes).bit_length() - 1]

    def grouped(self, key: Callable[[Node], K], among: NodeSet | None = None) -> dict[K, NodeSet]:
        groups: dict[K, NodeSet] = {}
        for position in range(len(self.listed)) if among is None else positions(among):
            value = key(self.listed[position])
            groups[value] = groups.get(value, 0) | 1 << position
        return groups

    def where(self, test: Callable[[Node], object]) -> NodeSet:
        return self.grouped(lambda node: bool(test(node))).get(True, 0)

    def by_label(self, key: str) -> dict[str, NodeSet]:
        """The nodes with each value of a label. To the scheduler these are the domains of a topology."""
        if (groups := self._by_label.get(key)) is None:
            found = self.grouped(lambda node: node.labels.get(key))
            groups = self._by_label[key] = {value: nodes for value, nodes in found.items() if value is not None}
            self._with_label[key] = self.all & ~found.get(None, 0)
        return groups

    def with_label(self, key: str) -> NodeSet:
        self.by_label(key)
        return self._with_label[key]

    def domain_of(self, name: str, key: str) -> NodeSet:
        """The nodes that share this label's value with one node. None do if it lacks the label, or is gone."""
        node = self.by_name.get(name)
        return self.by_label(key)[node.labels[key]] if node and key in node.labels else 0

    def satisfying(self, requirement: Requirement) -> NodeSet:
        key, operator = requirement.key, requirement.operator
        groups = self.by_label(key)
        if operator in ("In", "NotIn"):
            listed = union(groups.get(value, 0) for value in requirement.values)
            return listed if operator == "In" else self.all & ~listed
        if operator in ("Exists", "DoesNotExist"):
            return self.with_label(key) if operator == "Exists" else self.all & ~self.with_label(key)
        return union(nodes for value, nodes in groups.items() if satisfies({key: value}, requirement))

    def matching(self, terms: Iterable[NodeTerm]) -> NodeSet:
        """The nodes that match any of the terms. An empty term matches none."""
        return union(self._matching(term) for term in terms if term.expressions or term.fields)

    def _matching(self, term: NodeTerm) -> NodeSet:
        nodes = self.all
        for requirement in term.expressions:
            nodes &= self.satisfying(requirement)
        for field in term.fields:
            listed = self.named(field.values) if field.key == "metadata.name" else 0
            nodes &= {"In": listed, "NotIn": ~listed}.get(field.operator, 0)
        return nodes


def union(sets: Iterable[NodeSet]) -> NodeSet:
    nodes = 0
    for each in sets:
        nodes |= each
    return nodes


class Groups(Generic[K]):
    """A value for each node, kept as the nodes that have each value."""

    def __init__(self, values: list[K]) -> None:
        self._values = values
        self.nodes: dict[K, NodeSet] = {}
        for position, value in enumerate(values):
            self.nodes[value] = self.nodes.get(value, 0) | 1 << position

    def __getitem__(self, position: int) -> K:
        return self._values[position]

    def __setitem__(self, position: int, value: K) -> None:
        before, bit = self._values[position], 1 << position
        if value != before:
            self._values[position] = value
            self.nodes[value] = self.nodes.get(value, 0) | bit
            self.nodes[before] ^= bit
            if not self.nodes[before]:
                del self.nodes[before]


class Levels:
    """A whole number for each node, such as its free CPU. Negative ones count as 0.

    It keeps one set of nodes for each binary digit, so comparing or adding up takes one step a digit, not one a node.
    """

    __slots__ = ("_all", "_answers", "_digits")

    def __init__(self, values: Sequence[int]) -> None:
        self._all = (1 << len(values)) - 1
        width = max(0, max(values, default=0)).bit_length()
        written = "".join(format(max(0, value), f"0{width}b") for value in reversed(values)) if width else ""
        self._digits = [int(written[width - 1 - digit :: width], 2) for digit in range(width)]
        self._answers: dict[int, NodeSet] = {}

    @classmethod
    def of_groups(cls, everywhere: NodeSet, groups: Iterable[tuple[int, NodeSet]] = ()) -> "Levels":
        levels = cls(())
        levels._all = everywhere
        for amount, nodes in groups:
            levels.add(nodes, amount)
        return levels

    def __setitem__(self, position: int, value: int) -> None:
        bit, value = 1 << position, max(0, value)
        if changed := self.of(bit) ^ value:
            self._answers = {}
            self._digits += [0] * (changed.bit_length() - len(self._digits))
            for digit in positions(changed):
                self._digits[digit] ^= bit

    def add(self, nodes: NodeSet, amount: int) -> None:
        """Raise the level of each of these nodes."""
        self._answers, digits = {}, self._digits
        for digit in positions(amount):
            carry = nodes
            while carry:
                while digit >= len(digits):
                    digits.append(0)
                digits[digit], carry = digits[digit] ^ carry, digits[digit] & carry
                digit += 1

    def copy(self) -> "Levels":
        twin = Levels.of_groups(self._all)
        twin._digits = self._digits.copy()
        return twin

    def beside(self, other: "Levels", own: NodeSet) -> "Levels":
        """These levels on some nodes, and the other's on the rest."""
        joined = Levels.of_groups(self._all)
        joined._digits = [a & own | b & ~own for a, b in zip_longest(self._digits, other._digits, fillvalue=0)]
        return joined

    def at_least(self, amount: int) -> NodeSet:
        if (nodes := self._answers.get(amount)) is None:
            nodes = self._all
            if amount >> len(self._digits) > 0:
                nodes = 0
            elif amount > 0:
                # From the lowest digit that matters upwards, each digit overrules what those below it decided.
                for digit in range((amount & -amount).bit_length() - 1, len(self._digits)):
                    nodes = nodes & self._digits[digit] if amount >> digit & 1 else nodes | self._digits[digit]
            if len(self._answers) > 4096:
                self._answers.clear()
            self._answers[amount] = nodes
        return nodes

    def total(self, among: NodeSet) -> int:
        return sum([(nodes & among).bit_count() << digit for digit, nodes in enumerate(self._digits)])

    def highest(self, among: NodeSet) -> NodeSet:
        """Those of these nodes that have the most."""
        for nodes in reversed(self._digits):
            among = among & nodes or among
        return among

    def lowest(self, among: NodeSet) -> NodeSet:
        for nodes in reversed(self._digits):
            among = among & ~nodes or among
        return among

    def of(self, nodes: NodeSet) -> int:
        """The level of the first of these nodes, or 0 if there is none."""
        first, level = nodes & -nodes, 0
        for own in reversed(self._digits):
            level += level + bool(own & first)
        return level

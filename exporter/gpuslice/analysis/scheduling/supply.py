"""What a pod asks of a GPU resource, and what each node has of it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gpuslice.model.frozen import EMPTY
from gpuslice.model.resources import MigProfile


class Stock(NamedTuple):
    """One node's units of one GPU resource."""

    advertised: int
    free: int
    free_if_healthy: int


@dataclass(frozen=True, slots=True, eq=False)
class Supply:
    """A resource's stock on each node that advertises it. For claims, the stock of the devices that they accept."""

    resource: str
    stocks: Mapping[str, Stock]
    copies: Mapping[str, int] = EMPTY
    """How many such pods a node's devices serve, where that is not simply its free units over the pod's."""
    one_node: bool = False
    """Copies of the pod would share a claim, and so a node."""
    whole_units: bool = True
    classes: tuple[str, ...] = ()
    unselected: bool = False
    """Its classes have devices, and its own selectors match none."""
    profile: MigProfile | None = None
    free_profiles: Mapping[str, Counter[str]] = EMPTY
    unknown: str = ""
    """Why the stocks could not be worked out."""


@dataclass(frozen=True, slots=True)
class Ask:
    supply: Supply
    units: int

    def copies_on(self, node: str) -> int:
        if node in self.supply.copies:
            return self.supply.copies[node]
        stock = self.supply.stocks.get(node)
        return stock.free // self.units if stock else 0

"""The one placement model: where a pod fits, and how many times."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from gpuslice.analysis.dra.asks import DraAsks
from gpuslice.analysis.dra.inventory import Inventory, take_inventory
from gpuslice.analysis.dra.usage import DraUsage, count_claims
from gpuslice.analysis.scheduling.matching import barring_taints, is_available, selects
from gpuslice.analysis.scheduling.supply import Ask, Stock, Supply
from gpuslice.analysis.units import effective_request, gpu_request
from gpuslice.model.claims import Dra
from gpuslice.model.cluster import Cluster
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Constraints, Pod, PodSpec
from gpuslice.model.quantity import Amounts
from gpuslice.model.resources import GpuResources

SLOT = "pods"


@dataclass(frozen=True, slots=True)
class Need:
    """All that a pod needs of a node."""

    constraints: Constraints
    asks: tuple[Ask, ...]
    others: Amounts
    """CPU, memory, a pod slot and every other resource that is not a GPU."""
    unmodelled: tuple[str, ...] = ()

    @property
    def unknown(self) -> str:
        """Why it cannot be said where the pod fits, if it cannot."""
        return next((ask.supply.unknown for ask in self.asks if ask.supply.unknown), "")


@dataclass(frozen=True, slots=True)
class Candidates:
    """The nodes that advertise a resource, narrowed step by step for one set of constraints."""

    matching: list[Node]
    eligible: list[Node]
    available: list[Node]
    with_free_units: list[Node]
    """Of the available ones, most free first."""
    free_units: int


def copies(request: Amounts, room: Amounts) -> int:
    return max(0, min(room.get(resource, 0) // amount for resource, amount in request.items()))


def lacking(request: Amounts, room: Amounts) -> list[str]:
    return [resource for resource, amount in request.items() if room.get(resource, 0) < amount]


def whole_request(spec: PodSpec) -> Amounts:
    return {**effective_request(spec), SLOT: 1}


def is_pending(pod: Pod) -> bool:
    return not (pod.node or pod.finished or pod.deleting)


class Board:
    """A cluster, indexed for placing pods. It only caches; nothing in it changes."""

    def __init__(self, cluster: Cluster, resources: GpuResources) -> None:
        self.cluster = cluster
        self.resources = resources
        self.nodes = {node.name: node for node in sorted(cluster.nodes, key=lambda node: node.name)}
        self.pods_on: dict[str, list[Pod]] = defaultdict(list)
        for pod in cluster.pods:
            if not pod.finished:
                self.pods_on[pod.node].append(pod)
        self.pending = sorted(filter(is_pending, self.pods_on.pop("", ())), key=lambda pod: pod.ref)
        self._rooms: dict[str, Amounts] = {}
        self._asks: dict[tuple[str, int], Ask] = {}
        self._needs: dict[PodSpec, Need] = {}
        self._candidates: dict[tuple[Constraints, Supply], Candidates] = {}

    def room(self, node: str) -> Amounts:
        """What is allocatable and not requested. It is negative where a device turned unhealthy under its holder."""
        if (known := self._rooms.get(node)) is None:
            room, pods = dict(self.nodes[node].allocatable), self.pods_on.get(node, ())
            room[SLOT] = room.get(SLOT, 0) - len(pods)
            for pod in pods:
                for resource, amount in effective_request(pod.spec).items():
                    room[resource] = room.get(resource, 0) - amount
            known = self._rooms[node] = room
        return known

    @cached_property
    def supplies(self) -> Mapping[str, Supply]:
        stocks: dict[str, dict[str, Stock]] = defaultdict(dict)
        for name, node in self.nodes.items():
            for resource, advertised in node.capacity.items():
                if advertised > 0 and resource in self.resources:
                    left, unhealthy = self.room(name).get(resource, 0), advertised - node.allocatable.get(resource, 0)
                    stocks[resource][name] = Stock(advertised, max(0, left), max(0, left + unhealthy))
        return {resource: Supply(resource, stocks[resource]) for resource in sorted(stocks)}

    @cached_property
    def inventory(self) -> Inventory:
        return take_inventory(self.cluster.dra.slices if self.cluster.dra else ())

    @cached_property
    def claims(self) -> DraUsage:
        claims = self.cluster.dra.claims if self.cluster.dra else ()
        return count_claims(
            self.inventory, claims, self.cluster.pods if claims else (), self.nodes, self.resources.drivers
        )

    @cached_property
    def _dra_asks(self) -> DraAsks:
        return DraAsks(self.cluster.dra or Dra(), self.inventory, self.nodes, self.resources.drivers)

    def need(self, pod: Pod) -> Need:
        spec = pod.spec
        if (need := self._needs.get(spec)) is None:
            gpus = gpu_request(spec, self.resources)
            asks = tuple(self._ask(resource, units) for resource, units in gpus.items())
            others = {resource: amount for resource, amount in whole_request(spec).items() if resource not in gpus}
            need = self._needs[spec] = Need(spec.constraints, asks, others, spec.unmodelled)
        if not pod.claims:
            return need
        ask, foreign = self._dra_asks.for_claims(pod)
        unmodelled = (*need.unmodelled, *["claims for other devices"] * foreign)
        return replace(need, asks=(*need.asks, *filter(None, [ask])), unmodelled=unmodelled)

    def _ask(self, resource: str, units: int) -> Ask:
        if (ask := self._asks.get((resource, units))) is None:
            supply = self.supplies.get(resource) or Supply(resource, {})
            if served := self._dra_asks.for_extended(resource, units):
                # Where a node advertises the resource, the scheduler uses that and makes no claim.
                stocks = {**served.supply.stocks, **supply.stocks}
                supply = Supply(resource, stocks, unknown=served.supply.unknown)
            ask = self._asks[resource, units] = Ask(supply, units)
        return ask

    def candidates(self, constraints: Constraints, supply: Supply) -> Candidates:
        if (found := self._candidates.get((constraints, supply))) is None:
            stocks = supply.stocks
            matching = [node for name in stocks if selects(constraints, node := self.nodes[name])]
            eligible = [node for node in matching if not barring_taints(constraints, node)]
            available = [node for node in eligible if is_available(node, constraints)]
            with_free = sorted((n for n in available if stocks[n.name].free), key=lambda n: -stocks[n.name].free)
            found = Candidates(matching, eligible, available, with_free, sum(stocks[n.name].free for n in with_free))
            self._candidates[constraints, supply] = found
        return found

    def accepts(self, constraints: Constraints, node: Node) -> bool:
        return selects(constraints, node) and not barring_taints(constraints, node) and is_available(node, constraints)

    def copies_on(self, need: Need, node: str) -> int:
        """By size alone."""
        return min([copies(need.others, self.room(node)), *(ask.copies_on(node) for ask in need.asks)])

    def fit(self, need: Need) -> Counter[str]:
        """How many more such pods each node takes."""
        if need.asks:
            nodes = self.candidates(need.constraints, need.asks[0].supply).with_free_units
        else:
            nodes = [node for node in self.nodes.values() if self.accepts(need.constraints, node)]
        places = +Counter({node.name: self.copies_on(need, node.name) for node in nodes})
        return Counter(dict(places.most_common(1))) if any(ask.supply.one_node for ask in need.asks) else places

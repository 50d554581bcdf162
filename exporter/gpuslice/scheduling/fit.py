"""How many more copies of a pod the scheduler would place, and where."""

from enum import Enum, auto

from gpuslice.cluster.node_sets import NodeSet
from gpuslice.cluster.pod_terms import resolve
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.work import ON_SOME_NODES, Uncertainty, UncertaintyError
from gpuslice.model.cluster import Unread
from gpuslice.model.frozen import frozen
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Spread
from gpuslice.scheduling.filters import LIMITS, Verdict, pod_affinity, resources, spread, volumes
from gpuslice.scheduling.limits import Count, Places, count_under
from gpuslice.scheduling.request import Request


class Caveat(Enum):
    SHARED_CLAIM = auto()
    """The copies share a resource claim, and so the first one's node."""
    SHARED_NEW_VOLUME = auto()
    ONE_NODE_VOLUME = auto()
    PLACED_BY_PROVISIONER = auto()
    NOMINEES_IN_SPREAD = auto()


@frozen
class Fit:
    count: Count
    caveats: tuple[Caveat, ...] = ()
    unchecked: tuple[Unread, ...] = ()
    left_out: tuple[tuple[Uncertainty, tuple[str, ...]], ...] = ()
    """The nodes for which it could not be worked out, by the reason."""


def count_copies(state: ClusterState, request: Request) -> Fit:
    """Raises UncertaintyError if the pod's claims cannot be worked out for any node."""
    verdict = Verdict(state, request)
    doubtful = _doubtful(state, request)
    open_nodes = _open_nodes(state, request, verdict)
    room: Places = {}
    for node in state.nodes.each(open_nodes):
        try:
            room[node.name] = resources.count(state, request, node)
        except UncertaintyError as error:
            doubtful[error.uncertainty] = doubtful.get(error.uncertainty, 0) | state.nodes.one(node.name)

    counts = []
    for island in _islands(state, request, verdict.feasible, open_nodes):
        limits = [limit for find in LIMITS for limit in find(state, request, island)]
        counts.append(count_under({name: room.get(name, 0) for name in state.nodes.names(island)}, limits))
    count = _worst(counts)
    caveats = _caveats(state, request) if count.places else ()
    left_out = tuple((uncertainty, state.nodes.names(nodes)) for uncertainty, nodes in doubtful.items())
    return Fit(count, caveats, verdict.unchecked, left_out)


def _doubtful(state: ClusterState, request: Request) -> dict[Uncertainty, NodeSet]:
    uncertainties: dict[Uncertainty, NodeSet] = {}
    for allocator in request.allocators:
        uncertainties |= allocator.availability(request.pod).uncertainties
    for uncertainty in uncertainties:
        if uncertainty.missing not in ON_SOME_NODES:
            raise UncertaintyError(uncertainty)
    return uncertainties


def _open_nodes(state: ClusterState, request: Request, verdict: Verdict) -> NodeSet:
    """The nodes that take a copy now, or may once others have evened out a spread."""
    nodes = state.nodes.all
    for refusal in verdict.refusals:
        if isinstance(refusal.rule, Spread) and spread.counts_copies(state, request.pod, refusal.rule):
            nodes &= state.nodes.with_label(refusal.rule.term.topology_key)
        else:
            nodes &= ~refusal.nodes
    return nodes


def _islands(state: ClusterState, request: Request, first: NodeSet, open_nodes: NodeSet) -> list[NodeSet]:
    """Where the first copy decides which nodes the rest can use, those nodes for each choice."""
    pod, index = request.pod, state.nodes
    starts_group = pod_affinity.starts_its_group(state, pod)
    shares_claim = any(allocator.binds_copies for allocator in request.allocators)
    shares_volume = volumes.binds_copies(state, pod)
    if not first or not (starts_group or shares_claim or shares_volume):
        return [open_nodes if first else 0]

    def around(node: Node) -> NodeSet:
        nodes = index.one(node.name) if shares_claim else open_nodes
        for term in pod.spec.pod_affinity if starts_group else ():
            nodes &= index.domain_of(node.name, term.topology_key)
        return nodes & volumes.reach_once_taken(state, pod, node) if shares_volume else nodes

    return list(dict.fromkeys(map(around, index.each(first))))


def _worst(counts: list[Count]) -> Count:
    if len(counts) == 1:
        return counts[0]
    mosts = [count.most for count in counts if count.most is not None]
    worst = min(counts, key=lambda count: count.least)
    return Count(worst.places, max(mosts) if len(mosts) == len(counts) else None)


def _caveats(state: ClusterState, request: Request) -> tuple[Caveat, ...]:
    pod = request.pod
    counting = (each for each in pod.spec.spreads if spread.counts_copies(state, pod, each))
    applies = {
        Caveat.SHARED_CLAIM: any(allocator.binds_copies for allocator in request.allocators),
        Caveat.SHARED_NEW_VOLUME: volumes.binds_copies(state, pod),
        Caveat.ONE_NODE_VOLUME: bool(volumes.shared_on_one_node(state, pod)),
        Caveat.PLACED_BY_PROVISIONER: volumes.placed_by_provisioner(state, pod),
        Caveat.NOMINEES_IN_SPREAD: any(spread.matching_nominees(state, pod, resolve(s.term, pod)) for s in counting),
    }
    return tuple(caveat for caveat in Caveat if applies[caveat])

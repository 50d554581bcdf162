"""Finding the pods that a resolved term is about."""

from gpuslice.analysis.scheduling.matching import selects
from gpuslice.analysis.scheduling.node_sets import NodeSet, union
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.model.cluster import Namespace, Unread
from gpuslice.model.pods import Pod, PodTerm

_NAME = "kubernetes.io/metadata.name"


def missing_namespaces(state: ClusterState, term: PodTerm) -> Unread | None:
    """Every namespace has its name as a label. Any other label can be known only from the Namespace objects."""
    if any(requirement.key != _NAME for requirement in term.namespace_selector or ()):
        return state.unread("namespaces")
    return None


def matches(state: ClusterState, term: PodTerm, pod: Pod) -> bool:
    return selects(term.selector, pod.labels) and _covers(state, term, pod.namespace)


def _covers(state: ClusterState, term: PodTerm, namespace: str) -> bool:
    if namespace in term.namespaces:
        return True
    if term.namespace_selector is None or missing_namespaces(state, term):
        return False
    known = state.of(Namespace).get(namespace)
    return selects(term.namespace_selector, {**(known.labels if known else {}), _NAME: namespace})


def matching_pods(state: ClusterState, term: PodTerm) -> list[Pod]:
    """The bound ones."""

    def find() -> list[Pod]:
        verdicts: dict[tuple[str, int], bool] = {}  # Replicas share their labels, and so one verdict.
        found = []
        for pod in state.pods.candidates(term):
            if (verdict := verdicts.get(key := (pod.namespace, id(pod.labels)))) is None:
                verdict = verdicts[key] = matches(state, term, pod)
            if verdict:
                found.append(pod)
        return found

    return state.momentary(("matching pods", term.selector, term.namespaces, term.namespace_selector), find)


def near(state: ClusterState, pods: list[Pod], topology_key: str) -> NodeSet:
    """The nodes that share a domain with any of these pods."""
    return union(state.nodes.domain_of(node, topology_key) for node in {pod.node for pod in pods})

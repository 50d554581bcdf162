"""All GPU work that is not running in a cluster at one moment, and the part of it that a user asked about."""

from collections.abc import Sequence
from dataclasses import replace

from gpuslice.causes.idle import IdleCards
from gpuslice.causes.jobs import WaitingJob, waiting_jobs
from gpuslice.causes.pending import Explainer, PendingPod, pending_gpu_pods
from gpuslice.causes.stuck import UnsettledPod, unsettled_pods
from gpuslice.cluster.scope import Scope
from gpuslice.cluster.state import ClusterState
from gpuslice.cluster.uncounted import Uncounted, find_uncounted
from gpuslice.model.cluster import Unread
from gpuslice.model.errors import Reason
from gpuslice.model.frozen import frozen
from gpuslice.model.jobs import Job, JobRef
from gpuslice.model.nodes import Node

_CONTROLLERS = ("jobs", "replicasets", "statefulsets", "daemonsets")


@frozen
class Waits:
    nodes: Sequence[Node]
    """In the order of their bits."""
    pending_pods: list[PendingPod]
    jobs: list[WaitingJob]
    uncounted: Uncounted
    unsettled: list[UnsettledPod]
    unread: tuple[Unread, ...]
    """The kinds for want of which some such work may be missing here."""
    unjudged: tuple[JobRef, ...] = ()
    """Objects of unknown kinds that mention a GPU, have no pod, and tell of no trouble."""

    def within(self, scope: Scope) -> "Waits":
        """A pod belongs to the nodes that are eligible for it, and a job to those of its pods."""
        if not (scope.namespace or scope.picks_nodes):
            return self
        pending_pods = [each for each in self.pending_pods if scope.has_namespace(each.pod.namespace)]
        jobs = [each for each in self.jobs if scope.has_namespace(each.job.namespace)]
        unsettled = [each for each in self.unsettled if scope.has_namespace(each.pod.namespace)]
        if scope.picks_nodes:
            names = {node.name for node in self.nodes if scope.has_node(node)} | (
                set() if scope.labels else {scope.node}
            )
            unsettled = [each for each in unsettled if each.pod.node in names]
            nodes = sum(1 << position for position, node in enumerate(self.nodes) if scope.has_node(node))
            pending_pods = [each for each in pending_pods if each.diagnosis.eligible & nodes]
            refs = {each.pod.ref for each in pending_pods}
            jobs = [each for each in jobs if any(pod.ref in refs for pod in each.waiting)]
        others = tuple(ref for ref in self.uncounted.waiting if scope.has_namespace(ref.namespace))
        uncounted = self.uncounted._replace(waiting=others)
        unjudged = tuple(ref for ref in self.unjudged if scope.has_namespace(ref.namespace))
        return replace(
            self, pending_pods=pending_pods, jobs=jobs, uncounted=uncounted, unsettled=unsettled, unjudged=unjudged
        )


def find_waits(state: ClusterState) -> Waits:
    explainer = Explainer(state, IdleCards(state))
    pending_pods = list(explainer.explain(pending_gpu_pods(state)))
    offered = state.lasting("uncounted", lambda: find_uncounted(state.nodes.listed, (), state.resources))
    asked = find_uncounted((), state.pods.pending.values(), state.resources)
    uncounted = asked._replace(resources=tuple(sorted({*offered.resources, *asked.resources})))
    jobs, unsettled = waiting_jobs(explainer), unsettled_pods(state)
    return Waits(state.nodes.listed, pending_pods, jobs, uncounted, unsettled, _unread(state))


def _unread(state: ClusterState) -> tuple[Unread, ...]:
    """A file that has any of the controllers was saved with them, so the cluster had none of the others."""
    controllers = [kind for plural in _CONTROLLERS if (kind := state.unread(plural))]
    if len(controllers) < len(_CONTROLLERS) or any(job.kind == "Deployment" for job in state.of(Job)):
        controllers = [kind for kind in controllers if kind.reason is not Reason.MISSING]
    return tuple(filter(None, (*controllers, state.unread("events"))))

"""A whole cluster, read once, from wherever its objects are."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from gpuslice.integrations.dra.claim_kinds import CLAIMS, TEMPLATES
from gpuslice.kinds.kind import Complain, Kind
from gpuslice.kinds.volumes import STORAGE_CLASSES, VOLUME_CLAIMS, VOLUMES
from gpuslice.model.cluster import Cluster, ClusterObject, Unread
from gpuslice.model.errors import GpusliceError, Reason, SourceError
from gpuslice.model.pods import Pod
from gpuslice.model.resources import GpuResources
from gpuslice.sources.kubernetes import catalogue
from gpuslice.sources.kubernetes.catalogue import NODES, PODS
from gpuslice.sources.kubernetes.files.dump import Dump
from gpuslice.sources.kubernetes.files.forms import SAVE_COMMAND

M = TypeVar("M")

_SAVED_TOGETHER = ("pvc,pv,storageclasses", "resourceslices,resourceclaims,resourceclaimtemplates,deviceclasses")


class Source(Protocol):
    def list_all(self, kind: Kind[M], complain: Complain) -> tuple[M, ...]:
        """Raises SourceError if the kind cannot be had."""


def unread(kind: Kind[Any], error: SourceError) -> Unread:
    """Why a kind is missing from an answer, and what would add it."""
    name, why, fix = kind.qualified, f"{kind.qualified} could not be read ({error.reason})", ""
    if error.reason is Reason.MISSING:
        names = name
        if kind in (VOLUME_CLAIMS, VOLUMES, STORAGE_CLASSES):
            names = _SAVED_TOGETHER[0]
        elif kind.group == CLAIMS.group:
            names = _SAVED_TOGETHER[1]
        why, fix = str(error), f"save `kubectl get nodes,pods,{names} -A -o json`"
    elif error.reason is Reason.FORBIDDEN:
        why, fix = f"this account may not read {name}", "grant it list and watch on them"
    elif error.reason is Reason.NOT_SERVED:
        why = f"the cluster does not serve {name} in {kind.api_version}"
    return Unread(name, why, fix, error.reason)


def failed_job_kinds(objects: Iterable[ClusterObject]) -> list[Unread]:
    """Those that the cluster may have, and that could not be read."""
    names, absent = {kind.qualified for kind in catalogue.FOR_JOBS}, (Reason.MISSING, Reason.NOT_SERVED)
    return [each for each in objects if isinstance(each, Unread) and each.plural in names and each.reason not in absent]


class Reader:
    """`complain` is told of whatever makes the answer less than whole."""

    def __init__(self, source: Source, complain: Complain) -> None:
        self.source = source
        self._complain = complain

    def cluster(
        self,
        resources: GpuResources,
        *,
        rules: bool = False,
        moves: bool = False,
        jobs: bool = False,
        new_pods: Sequence[Pod] = (),
        also: str = "",
        not_running: bool = False,
    ) -> Cluster:
        """Nodes, unfinished pods and DRA, and `also` the pod of that name even if it has finished.

        With `rules`, it adds the optional kinds that matter to placing the pending pods and `new_pods`, and with
        `moves`, the bound pods too. With `jobs` or `moves`, it adds jobs, queues and events. With `not_running` or
        `new_pods` it also adds the pods that kubelets have refused or evicted, and with the first the served models.
        """
        with ThreadPoolExecutor(4) as pool:
            nodes = pool.submit(self._nodes)
            published = pool.submit(self.source.list_all, catalogue.dra(resources.drivers)[0], self._complain)
            job_kinds = catalogue.FOR_WHY if not_running else catalogue.FOR_JOBS
            of_jobs = pool.map(self.optional, job_kinds if jobs or moves else ())
            pods = self._pods(also, failed=not_running or bool(new_pods))
            listed_nodes = nodes.result()
            everyone = (*pods, *new_pods)
            others = self._dra(resources, published, any(pod.claims for pod in everyone))
            # A bound pod's anti-affinity bears on the others, and its volumes only on itself.
            placed = [pod for pod in everyone if moves or not pod.node or pod.spec.pod_anti_affinity] if rules else []
            kinds = [
                kind
                for kind in catalogue.OPTIONAL
                if rules and (not kind.needed_by or any(map(kind.needed_by, placed)))
            ]
            # Which pool a pod waits for depends on its templates, until its claims have been made.
            if not rules and any(not each.claim for pod in pods if not pod.node for each in pod.claims):
                kinds = [TEMPLATES]
            others += [each for found in pool.map(self.optional, kinds) for each in found]
            others += self._with_controllers([each for found in of_jobs for each in found])
        if isinstance(self.source, Dump):
            self._check_dump(self.source, pods)
        return Cluster(listed_nodes, pods, tuple(others))

    def one_namespace(self, namespace: str) -> Cluster:
        """For an account that may not see the cluster: its namespace's pods, jobs, queues and quotas."""
        pods = self._with_failed(replace(PODS, namespace=namespace))
        kinds = [replace(kind, namespace=namespace) for kind in (*catalogue.FOR_WHY, TEMPLATES, CLAIMS)]
        with ThreadPoolExecutor(4) as pool:
            others = [each for found in pool.map(self.optional, kinds) for each in found]
        unseen = Unread(
            NODES.plural, "this account may not read the nodes and the other namespaces' pods", "", Reason.FORBIDDEN
        )
        return Cluster((), pods, (*others, unseen))

    def _nodes(self) -> tuple[Any, ...]:
        if isinstance(self.source, Dump) and not self.source.has(NODES):
            self.optional(NODES)  # This names a misspelled kind.
            files = ", ".join(self.source.paths)
            raise GpusliceError(f"there is no Node in {files}; save both kinds with `{SAVE_COMMAND}`")
        return self.source.list_all(NODES, self._complain)

    def _with_controllers(self, of_jobs: list[ClusterObject]) -> list[ClusterObject]:
        saved = self.source if isinstance(self.source, Dump) else None
        if of_jobs and saved and saved.has(catalogue.DEPLOYMENTS) and not saved.has(catalogue.REPLICA_SETS):
            of_jobs += self.optional(catalogue.DEPLOYMENTS)
        if failed := failed_job_kinds(of_jobs):
            self._complain(
                f"work that waits with no pods may be left out, as these could not be read ({failed[0].reason}): "
                f"{', '.join(each.plural for each in failed)}"
            )
        return of_jobs

    def _pods(self, also: str, *, failed: bool) -> tuple[Pod, ...]:
        if isinstance(self.source, Dump):
            return tuple(pod for pod in self.optional(PODS) if isinstance(pod, Pod))
        pods = self._with_failed(PODS) if failed else self.source.list_all(PODS, self._complain)
        namespace, _, name = also.rpartition("/")
        if name and not any(pod.name == name and namespace in ("", pod.namespace) for pod in pods):
            named = self.source.list_all(PODS.where("metadata.name", name), self._complain)
            pods += tuple(pod for pod in named if pod.finished)
        return pods

    def _with_failed(self, kind: Kind[Pod]) -> tuple[Pod, ...]:
        """Also those that a kubelet refused or evicted. A second list would cost the server another pass over all."""
        pods = self.source.list_all(replace(kind, selector="status.phase!=Succeeded"), self._complain)
        return tuple(pod for pod in pods if not pod.finished or pod.refusal or pod.eviction)

    def optional(self, kind: Kind[Any]) -> tuple[ClusterObject, ...]:
        """Its objects, or an Unread that says why they are missing."""
        try:
            return self.source.list_all(kind, self._complain)
        except SourceError as error:
            # A file with volumes or classes and no claims was saved from a cluster that has no claims.
            if kind is VOLUME_CLAIMS and isinstance(self.source, Dump):
                saved_storage = self.source.has(VOLUMES) or self.source.has(STORAGE_CLASSES)
                return () if saved_storage else (unread(kind, error),)
            return (unread(kind, error),)

    def _dra(self, resources: GpuResources, published: Future[Any], claimed: bool) -> list[ClusterObject]:
        kind, *rest = catalogue.dra(resources.drivers)
        try:
            found = list(published.result())
            for kind in rest if found or claimed else ():
                # Without its classes or claims, a file still says which devices there are.
                found += (
                    self.optional(kind) if isinstance(self.source, Dump) else self.source.list_all(kind, self._complain)
                )
        except SourceError as error:
            missing = replace(unread(kind, error), plural="resourceslices")
            if error.reason is Reason.MISSING and claimed:
                self._complain(f"pods have resource claims, and {missing.why}; {missing.fix}")
            elif error.reason not in (Reason.MISSING, Reason.NOT_SERVED):
                self._complain(f"DRA devices are left out: {error}")
            return [missing]
        if found and isinstance(last := found[-1], Unread) and last.plural == CLAIMS.plural:
            self._complain(f"{last.why}, so every DRA device reads as free; {last.fix}")
        return found

    def _check_dump(self, dump: Dump, pods: Sequence[Pod]) -> None:
        namespaces = {pod.namespace for pod in pods}
        if not dump.has(PODS):
            self._complain(
                f"there is no Pod in {', '.join(dump.paths)}; save both kinds with `{SAVE_COMMAND}`, "
                "or every unit reads as free"
            )
        elif len(namespaces) == 1:
            self._complain(
                f"all pods in the file are in the namespace {namespaces.pop()}; if it was saved without -A, what other "
                f"namespaces hold reads as free, so save it again with `{SAVE_COMMAND}`"
            )

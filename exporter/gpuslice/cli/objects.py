"""Where a report gets its objects: a cluster, or files that kubectl saved."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from gpuslice.cli.output import warn
from gpuslice.model.claims import Dra
from gpuslice.model.cluster import Cluster
from gpuslice.model.errors import GpusliceError, Reason, SourceError
from gpuslice.model.resources import GpuResources
from gpuslice.sources.kubernetes import wire
from gpuslice.sources.kubernetes.collection import UNFINISHED, Collection, Complain, field_is
from gpuslice.sources.kubernetes.files.dump import SAVE_COMMAND, Dump
from gpuslice.sources.kubernetes.kinds.claims import CLAIMS, CLASSES, TEMPLATES
from gpuslice.sources.kubernetes.kinds.nodes import to_node
from gpuslice.sources.kubernetes.kinds.pods import to_pod
from gpuslice.sources.kubernetes.kinds.slices import slices

M = TypeVar("M")

_SAVE_DRA = "kubectl get nodes,pods,resourceslices,resourceclaims,resourceclaimtemplates,deviceclasses -A -o json"


class Objects:
    def __init__(self, files: list[str] | None, kubeconfig: str | None, context: str | None, timeout: float) -> None:
        self.dump = Dump(files) if files else None
        if self.dump:
            for kind in ("Node", "Pod"):
                if kind not in self.dump.by_kind:
                    problem = f"there is no {kind} in {', '.join(files or ())}; save both kinds with `{SAVE_COMMAND}`"
                    if kind == "Node":
                        raise GpusliceError(problem)
                    warn(f"{problem}, or every unit reads as free")
            return
        # The client takes half a second to import, which reading a file does not need.
        from gpuslice.sources.kubernetes.api.connection import Connection, find_cluster

        target = find_cluster(kubeconfig, context)
        if target is None:
            raise GpusliceError("no cluster is configured; pass --kubeconfig, set KUBECONFIG, or use --from-file")
        self._connection = Connection(target, timeout)

    def list_all(self, of: Collection[M], complain: Complain = warn) -> tuple[M, ...]:
        if self.dump:
            return self.dump.list_all(of, complain)
        from gpuslice.sources.kubernetes.api.listing import list_all

        return list_all(self._connection, of, complain)

    def cluster(self, resources: GpuResources, *, labels: bool = False, also: str | None = None) -> Cluster:
        """Nodes, claims and unfinished pods, and `also` the pod of that name even if it has finished."""
        pods = Collection("/api/v1/pods", wire.Pod, partial(to_pod, labels=labels), UNFINISHED)
        with ThreadPoolExecutor(2) as pool:
            nodes = pool.submit(self.list_all, Collection("/api/v1/nodes", wire.Node, to_node))
            dra = pool.submit(self._dra, resources)
            listed = self.list_all(pods)
        if self.dump and "ResourceSlice" not in self.dump.by_kind and any(pod.claims for pod in listed):
            warn(f"pods have resource claims, and the file has no ResourceSlices; save it with `{_SAVE_DRA}`")
        namespace, _, name = (also or "").rpartition("/")
        if name and not self.dump and not any(pod.name == name and namespace in ("", pod.namespace) for pod in listed):
            named = self.list_all(replace(pods, selector=field_is("metadata.name", name)))
            listed += tuple(pod for pod in named if pod.finished)
        listed_nodes = nodes.result()
        try:
            return Cluster(listed_nodes, listed, dra.result())
        except SourceError as error:
            if error.reason is not Reason.NOT_SERVED:
                warn(f"DRA devices are left out: {error}")
            return Cluster(listed_nodes, listed)

    def _dra(self, resources: GpuResources) -> Dra:
        published = self.list_all(slices(resources.drivers))
        if not published:
            return Dra()
        if self.dump and "ResourceClaim" not in self.dump.by_kind:
            warn(f"the file has no ResourceClaims, so every DRA device reads as free; save it with `{_SAVE_DRA}`")
        return Dra(published, self.list_all(CLASSES), self.list_all(CLAIMS))

    def with_templates(self, cluster: Cluster) -> Cluster:
        """Only a pod whose claims are yet to be made needs them, so only then is that permission needed."""
        if not (cluster.dra and cluster.dra.slices):
            return cluster
        return replace(cluster, dra=replace(cluster.dra, templates=self.list_all(TEMPLATES)))

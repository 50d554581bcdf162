"""Where a report gets its objects: a cluster, or files that kubectl saved."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from gpuslice.cli.output import warn
from gpuslice.model.cluster import Cluster
from gpuslice.model.errors import GpusliceError
from gpuslice.sources.kubernetes import wire
from gpuslice.sources.kubernetes.collection import UNFINISHED, Collection, Complain, field_is
from gpuslice.sources.kubernetes.dump import SAVE_COMMAND, Dump
from gpuslice.sources.kubernetes.nodes import to_node
from gpuslice.sources.kubernetes.pods import to_pod

M = TypeVar("M")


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
        from gpuslice.sources.kubernetes.connection import Connection, find_cluster

        target = find_cluster(kubeconfig, context)
        if target is None:
            raise GpusliceError("no cluster is configured; pass --kubeconfig, set KUBECONFIG, or use --from-file")
        self._connection = Connection(target, timeout)

    def list_all(self, of: Collection[M], complain: Complain = warn) -> tuple[M, ...]:
        if self.dump:
            return self.dump.list_all(of, complain)
        from gpuslice.sources.kubernetes.listing import list_all

        return list_all(self._connection, of, complain)

    def cluster(self, *, labels: bool = False, also: str | None = None) -> Cluster:
        """Nodes and unfinished pods, and `also` the pod of that name even if it has finished."""
        pods = Collection("/api/v1/pods", wire.Pod, partial(to_pod, labels=labels), UNFINISHED)
        with ThreadPoolExecutor(1) as pool:
            nodes = pool.submit(self.list_all, Collection("/api/v1/nodes", wire.Node, to_node))
            listed = self.list_all(pods)
        namespace, _, name = (also or "").rpartition("/")
        if name and not self.dump and not any(pod.name == name and namespace in ("", pod.namespace) for pod in listed):
            named = self.list_all(replace(pods, selector=field_is("metadata.name", name)))
            listed += tuple(pod for pod in named if pod.finished)
        return Cluster(nodes.result(), listed)

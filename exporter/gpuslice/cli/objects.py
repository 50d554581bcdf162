"""Where a report gets its objects: a cluster, or files that kubectl saved."""

from gpuslice.cli.output import warn
from gpuslice.model.errors import GpusliceError
from gpuslice.sources.kubernetes.files.dump import Dump
from gpuslice.sources.kubernetes.reader import Reader, Source


class Objects(Reader):
    def __init__(self, files: list[str] | None, kubeconfig: str | None, context: str | None, timeout: float) -> None:
        super().__init__(Dump(files) if files else _api_server(kubeconfig, context, timeout), warn)


def context_namespace(kubeconfig: str | None, context: str | None) -> str:
    from gpuslice.sources.kubernetes.api.connection import find_cluster

    target = find_cluster(kubeconfig, context)
    return target.namespace if target else "default"


def _api_server(kubeconfig: str | None, context: str | None, timeout: float) -> Source:
    # The client takes half a second to import, which reading a file does not need.
    from gpuslice.sources.kubernetes.api.connection import Connection, find_cluster
    from gpuslice.sources.kubernetes.api.listing import Lister

    target = find_cluster(kubeconfig, context)
    if target is None:
        raise GpusliceError("no cluster is configured; pass --kubeconfig, set KUBECONFIG, or use --from-file")
    return Lister(Connection(target, timeout))

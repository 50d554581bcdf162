"""`gpuslice usage`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from gpuslice.cli import options, scope
from gpuslice.model.errors import Reason, SourceError


class By(StrEnum):
    POOL = "pool"
    NAMESPACE = "namespace"


def usage(
    from_file: options.FromFile = None,
    output: options.Output = options.Format.TABLE,
    extra_resource: options.ExtraResource = None,
    renamed_resource: options.RenamedResource = None,
    dra_driver: options.DraDriver = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    api_timeout: options.ApiTimeout = 30.0,
    by: Annotated[By | None, typer.Option(help="Print only the totals of each pool or namespace.")] = None,
    pool_label: options.PoolLabel = None,
    namespace: scope.Namespace = None,
    node: scope.Node = None,
    selector: scope.Selector = None,
    server: scope.Server = None,
    server_ca_file: scope.ServerCaFile = None,
    server_cert_file: scope.ServerCertFile = None,
    server_key_file: scope.ServerKeyFile = None,
    demo: options.Demo = False,
    config: options.Config = None,
) -> None:
    """Show each node's GPU units, and who holds them."""
    from gpuslice.cli.answers import print_usage

    filters = scope.Filters(namespace or "", node or "", selector or "")
    if server and not (demo or from_file):
        scope.warn_of_ignored(
            extra_resource=extra_resource,
            renamed_resource=renamed_resource,
            dra_driver=dra_driver,
            pool_label=pool_label,
        )
        exporter = scope.RemoteExporter(server, server_ca_file, server_cert_file, server_key_file, api_timeout)
        found = exporter.ask("usage", filters)
        if_none = "No node advertises a GPU. For another resource name, give the exporter --extra-resource."
    else:
        from gpuslice.cli.objects import Objects
        from gpuslice.cluster.uncounted import find_uncounted
        from gpuslice.overview.totals import add_up
        from gpuslice.overview.usage import count_cluster
        from gpuslice.present.usage import describe_usage
        from gpuslice.sources.kubernetes.reader import failed_job_kinds

        resources, within = options.gpu_resources(extra_resource, dra_driver, renamed_resource), filters.scope()
        shows_pools = output is options.Format.JSON or by is By.POOL or (by is None and sys.stdout.isatty())
        try:
            cluster = Objects(from_file, kubeconfig, context, api_timeout, demo=demo).cluster(
                resources, jobs=shows_pools
            )
        except SourceError as error:
            if error.reason is not Reason.FORBIDDEN:
                raise
            raise SourceError(f"{error}; or ask the cluster exporter with --server URL", error.reason) from None
        totals = add_up(
            count_cluster(cluster, resources), within, pool_label, queued_is_known=not failed_job_kinds(cluster.others)
        )
        found = describe_usage(totals, find_uncounted(cluster.nodes, cluster.pods, resources))
        if_none = (
            f"None of the {len(cluster.nodes)} nodes advertises a GPU. For another resource name, use --extra-resource."
        )
        del cluster, totals  # Printing can then use their memory.
    if node or selector:
        if_none = "No node with GPUs matches --node and --selector."
    print_usage(found | ({"simulated": True} if demo else {}), output, by, narrowed=any(filters), if_none=if_none)

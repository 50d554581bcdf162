"""`gpuslice cluster`."""

from typing import Annotated

import typer

from gpuslice.cli import options
from gpuslice.cli.options import Part
from gpuslice.cli.output import start_logging
from gpuslice.model.errors import GpusliceError


def cluster(
    web_listen_address: options.ListenAddress = ":19478",
    web_config_file: options.WebConfigFile = None,
    pool_label: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The node label that names a pool. Else the GPU product.")
    ] = None,
    stale_after: options.StaleAfter = None,
    disable: options.Disable = None,
    extra_resource: options.ExtraResource = None,
    dra_driver: options.DraDriver = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    api_timeout: options.ApiTimeout = 30.0,
    api_silence: options.ApiSilence = 75.0,
    log_level: options.LogLevel = options.Level.INFO,
    config: options.Config = None,
) -> None:
    """Serve what no node can see: pending pods and pools."""
    from gpuslice.server.cluster import ClusterExporter
    from gpuslice.server.refresh import Refresher
    from gpuslice.server.run import run
    from gpuslice.server.web.http import Server
    from gpuslice.sources.health import Health
    from gpuslice.sources.kubernetes.api.connection import Connection, find_cluster
    from gpuslice.sources.kubernetes.whole_cluster import ClusterClaims, ClusterObjects

    start_logging(log_level)
    target, refresher = find_cluster(kubeconfig, context), Refresher()
    if target is None:
        raise GpusliceError("no cluster is configured; pass --kubeconfig or set KUBECONFIG")
    connection, life = Connection(target, api_timeout), stale_after or options.API_STALE_AFTER
    resources = options.gpu_resources(extra_resource, dra_driver)
    objects = ClusterObjects(connection, Health("kubernetes", life, refresher.notify), api_silence)
    claims = ClusterClaims(connection, resources.drivers, Health("dra", life, refresher.notify), api_silence)
    exporter = ClusterExporter(objects, None if Part.DRA in (disable or ()) else claims, resources, pool_label)
    run(exporter, refresher, Server(*options.split_address(web_listen_address), refresher, web_config_file), "cluster")

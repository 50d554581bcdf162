"""`gpuslice why`."""

from typing import Annotated

import typer

from gpuslice.cli import options
from gpuslice.cli import prometheus as server


def why(
    pod: Annotated[str | None, typer.Argument(metavar="[NS/POD]", help="One pod. Else all that wait.")] = None,
    from_file: options.FromFile = None,
    output: options.Output = options.Format.TABLE,
    extra_resource: options.ExtraResource = None,
    renamed_resource: options.RenamedResource = None,
    dra_driver: options.DraDriver = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    api_timeout: options.ApiTimeout = 30.0,
    prometheus: server.Url = None,
    cluster: server.Cluster = None,
    prometheus_token_file: server.TokenFile = None,
    prometheus_user: server.User = None,
    prometheus_password_file: server.PasswordFile = None,
    prometheus_ca_file: server.CaFile = None,
    prometheus_tenant: server.Tenant = None,
    prometheus_header: server.Header = None,
    prometheus_timeout: server.Timeout = 120.0,
    config: options.Config = None,
) -> None:
    """Give the cause for each pending GPU pod. With --prometheus, say what slows a running one."""

    def waiting() -> None:
        from gpuslice.cli.objects import Objects
        from gpuslice.cli.waiting import explain_waiting

        resources = options.gpu_resources(extra_resource, dra_driver, renamed_resource)
        explain_waiting(Objects(from_file, kubeconfig, context, api_timeout), resources, pod or "", output)

    if prometheus and pod:
        from gpuslice.cli.running import explain_running

        secrets = prometheus_token_file, prometheus_user, prometheus_password_file, prometheus_ca_file
        source = server.connect(prometheus, *secrets, prometheus_tenant, prometheus_header, prometheus_timeout)
        explain_running(source, pod, cluster, output, waiting)
    else:
        waiting()

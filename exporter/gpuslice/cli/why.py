"""`gpuslice why`."""

from typing import Annotated

import typer

from gpuslice.cli import options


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
    config: options.Config = None,
) -> None:
    """Give the cause for each pending GPU pod."""
    from gpuslice.cli.objects import Objects
    from gpuslice.cli.waiting import explain_waiting

    resources = options.gpu_resources(extra_resource, dra_driver, renamed_resource)
    explain_waiting(Objects(from_file, kubeconfig, context, api_timeout), resources, pod or "", output)

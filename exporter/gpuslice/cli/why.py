"""`gpuslice why`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from gpuslice.cli import options
from gpuslice.cli.output import print_json, print_table, say, say_lines
from gpuslice.model.quantity import format_duration

if TYPE_CHECKING:
    from gpuslice.analysis.scheduling.pending import Blocker


def why(
    pod: Annotated[str | None, typer.Argument(metavar="[NS/POD]", help="One pod. Else all that wait.")] = None,
    from_file: options.FromFile = None,
    output: options.Output = options.Format.TABLE,
    extra_resource: options.ExtraResource = None,
    dra_driver: options.DraDriver = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    api_timeout: options.ApiTimeout = 30.0,
    config: options.Config = None,
) -> None:
    """Give the cause for each pending GPU pod."""
    from gpuslice.analysis.scheduling.pending import explain, pending_gpu_pods
    from gpuslice.analysis.scheduling.state import ClusterState
    from gpuslice.cli.objects import Objects
    from gpuslice.cli.pending import find_pending
    from gpuslice.present.why import describe_pod, stories

    resources = options.gpu_resources(extra_resource, dra_driver)
    cluster = Objects(from_file, kubeconfig, context, api_timeout).cluster(resources, rules=True, also=pod or "")
    state = ClusterState(cluster, resources)
    blockers = list(explain(state, [find_pending(state, pod)] if pod else pending_gpu_pods(state)))
    if output is options.Format.JSON:
        print_json({"pods": list(map(describe_pod, blockers))})
    elif blockers:
        print_table(("NAMESPACE", "POD", "RESOURCE", "UNITS", "AGE", "CAUSE"), map(_row, blockers))
        say_lines(stories(state, blockers))
    else:
        say("No GPU pod is pending.")


def _row(blocker: "Blocker") -> tuple[object, ...]:
    pod, asked = blocker.pod, blocker.diagnosis
    return (
        *pod.ref,
        asked.resource,
        asked.units,
        pod.created and format_duration(time.time() - pod.created),
        asked.cause,
    )

"""`gpuslice why`."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuslice.cli import options
from gpuslice.cli.output import print_json, print_table, say
from gpuslice.model.quantity import format_duration

if TYPE_CHECKING:
    from gpuslice.analysis.scheduling.causes import Blocker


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
    from gpuslice.analysis.scheduling.causes import explain
    from gpuslice.analysis.scheduling.placement import Board, is_pending
    from gpuslice.cli.objects import Objects
    from gpuslice.cli.pending import find_pending

    resources = options.gpu_resources(extra_resource, dra_driver)
    objects = Objects(from_file, kubeconfig, context, api_timeout)
    cluster = objects.cluster(resources, also=pod)
    if any(not claim.claim for each in cluster.pods if is_pending(each) for claim in each.claims):
        cluster = objects.with_templates(cluster)
    board = Board(cluster, resources)
    blockers = list(explain(board, [find_pending(board, pod)] if pod else board.pending))
    if output is options.Format.JSON:
        print_json({"pods": [_describe(blocker) for blocker in blockers]})
    elif blockers:
        _print(blockers)
    else:
        say("No GPU pod is pending.")


def _describe(blocker: "Blocker") -> dict[str, Any]:
    pod = blocker.pod
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "resource": blocker.resource,
        "units": blocker.units,
        "cause": blocker.cause,
        "detail": blocker.detail,
        "scheduler_message": (pod.waiting and pod.waiting.message) or None,
        "nominated_node": (pod.waiting and pod.waiting.nominated_node) or None,
        "not_modelled": pod.spec.unmodelled,
    }


def _print(blockers: list["Blocker"]) -> None:
    now = time.time()
    print_table(
        ("NAMESPACE", "POD", "RESOURCE", "UNITS", "AGE", "CAUSE"),
        (
            (*b.pod.ref, b.resource, b.units, b.pod.created and format_duration(now - b.pod.created), b.cause)
            for b in blockers
        ),
    )
    # Replicas wait for the same reason, which is said once.
    stories: dict[tuple[str, ...], list[str]] = {}
    for blocker in blockers:
        lines, waiting = [f"{blocker.cause}: {blocker.detail}"], blocker.pod.waiting
        if waiting and waiting.nominated_node:
            lines.append(f"A preemption is under way: the scheduler is clearing {waiting.nominated_node} for it.")
        if waiting and waiting.message:
            lines.append(f"The scheduler says: {waiting.message}")
        stories.setdefault(tuple(lines), []).append(str(blocker.pod.ref))
    for story, names in stories.items():
        say()
        say(names[0] + (f" and {len(names) - 1} more" if names[1:] else ""))
        for line in story:
            say(f"  {line}")

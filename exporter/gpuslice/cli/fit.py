"""`gpuslice fit`."""

from dataclasses import replace
from typing import Annotated

import typer

from gpuslice.cli import options
from gpuslice.cli.output import print_json, print_table, say, say_lines
from gpuslice.model.errors import GpusliceError, UsageError
from gpuslice.model.frozen import FrozenMap
from gpuslice.model.pods import Constraints, Container, Pod, PodSpec, Toleration
from gpuslice.model.quantity import parse_amount
from gpuslice.model.resources import GPU


def fit(
    filename: Annotated[
        str | None, typer.Option("--filename", "-f", metavar="FILE", help="A Pod, Deployment, StatefulSet or Job.")
    ] = None,
    resource: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"With no file: the resource. Else {GPU}.")
    ] = None,
    units: Annotated[int | None, typer.Option(min=1, help="With no file: its units. Else 1.")] = None,
    cpu: Annotated[str | None, typer.Option(metavar="QUANTITY", help="With no file: the CPU request.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="QUANTITY", help="With no file: the memory request.")] = None,
    tolerate_gpu_taint: Annotated[
        bool, typer.Option("--tolerate-gpu-taint", help=f"Tolerate the {GPU} taint, as some clusters add to GPU pods.")
    ] = False,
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
    """Count how many more pods of one shape fit now, and where."""
    from gpuslice.analysis.scheduling.fit import count_copies
    from gpuslice.analysis.scheduling.pending import diagnose
    from gpuslice.analysis.scheduling.request import request_of
    from gpuslice.analysis.scheduling.state import ClusterState
    from gpuslice.analysis.scheduling.work import DoubtError
    from gpuslice.cli.objects import Objects
    from gpuslice.present.causes import detail
    from gpuslice.present.doubts import because
    from gpuslice.present.fit import doubts_about, remarks
    from gpuslice.present.wording import counted
    from gpuslice.sources.kubernetes.files.dump import Dump
    from gpuslice.sources.kubernetes.files.manifests import MAX_MANIFEST, find_pod, with_own_objects

    if bool(filename) == any(flag is not None for flag in (resource, units, cpu, memory)):
        raise UsageError("give either -f with a manifest, or a shape with --units, --resource, --cpu and --memory")
    manifest = Dump([filename] if filename else [], MAX_MANIFEST)
    if filename:
        pod = find_pod(manifest, filename)
    else:
        pod = _shape({resource or GPU: str(units or 1), "cpu": cpu or "0", "memory": memory or "0"})
    pod = _as_new(pod, tolerate_gpu_taint=tolerate_gpu_taint)
    resources = options.gpu_resources(
        [*(extra_resource or ()), *filter(None, [resource])], dra_driver, renamed_resource
    )
    cluster = Objects(from_file, kubeconfig, context, api_timeout).cluster(resources, rules=True, new_pods=[pod])
    state = ClusterState(with_own_objects(cluster, manifest), resources)
    request = request_of(state, pod)
    try:
        found = count_copies(state, request)
    except DoubtError as error:
        raise GpusliceError(f"cannot say what fits, because {because(error.doubt)}") from None
    total, places = found.count.least, sorted(found.count.places.items(), key=lambda place: (-place[1], place[0]))
    doubts = doubts_about(found, request) if total or found.left_out else []
    notes = [] if total else [f"{each.cause}: {detail(each)}" for each in diagnose(state, request)]
    notes += remarks(found, request)
    if output is options.Format.JSON:
        nodes = [{"node": node, "pods": pods} for node, pods in places]
        print_json({"pods": total, "nodes": nodes, "notes": doubts + notes})
        return
    say_lines([f"{counted(total, 'more pod')} would fit.", *doubts])
    if places:
        print_table(("NODE", "PODS"), places)
    for note in notes:
        say(note)


def _shape(requests: dict[str, str]) -> Pod:
    try:
        amounts = FrozenMap({name: parse_amount(name, text) for name, text in requests.items()})
    except ValueError as error:
        raise UsageError(f"bad --cpu or --memory: {error}") from None
    return Pod("default", "", PodSpec((Container(amounts),)))


def _as_new(pod: Pod, *, tolerate_gpu_taint: bool) -> Pod:
    """A saved pod names its node, and may have gates. Neither says where more like it fit."""
    constraints: Constraints = pod.spec.constraints
    if tolerate_gpu_taint:
        constraints = replace(constraints, tolerations=(*constraints.tolerations, Toleration(GPU, "Exists")))
    unmodelled = ("spec.nodeName",) if pod.node else ()
    return replace(pod, node="", spec=replace(pod.spec, constraints=constraints, gates=(), unmodelled=unmodelled))

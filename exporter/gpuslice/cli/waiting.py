"""`gpuslice why`, for work that waits."""

import time

from gpuslice.analysis.scheduling.pending import Blocker, explain, pending_gpu_pods
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.cli.options import Format
from gpuslice.cli.output import print_json, print_table, say, say_lines
from gpuslice.cli.pending import find_pending
from gpuslice.model.quantity import format_duration
from gpuslice.model.resources import GpuResources
from gpuslice.present.why import describe_pod, stories
from gpuslice.sources.kubernetes.reader import Reader


def explain_waiting(reader: Reader, resources: GpuResources, pod: str, output: Format) -> None:
    state = ClusterState(reader.cluster(resources, rules=True, also=pod), resources)
    blockers = list(explain(state, [find_pending(state, pod)] if pod else pending_gpu_pods(state)))
    if output is Format.JSON:
        print_json({"pods": list(map(describe_pod, blockers))})
    elif blockers:
        print_table(("NAMESPACE", "POD", "RESOURCE", "UNITS", "AGE", "CAUSE"), map(_row, blockers))
        say_lines(stories(state, blockers))
    else:
        say("No GPU pod is pending.")


def _row(blocker: Blocker) -> tuple[object, ...]:
    pod, asked = blocker.pod, blocker.diagnosis
    return (
        *pod.ref,
        asked.resource,
        asked.units,
        pod.created and format_duration(time.time() - pod.created),
        asked.cause,
    )

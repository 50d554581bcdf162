"""Bound pods that hold GPUs and do no work. Time alone can make a pod stuck, so each answer takes the moment."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from gpuslice.causes.faults import contained
from gpuslice.cluster.device_sources import sources_of
from gpuslice.cluster.state import ClusterState
from gpuslice.model.causes import Cause
from gpuslice.model.frozen import frozen
from gpuslice.model.jobs import JobRef, News, Notice
from gpuslice.model.pods import Crash, Pod, Progress
from gpuslice.model.resources import NVIDIA_DRIVER
from gpuslice.scheduling.autoscaling import is_about, notices
from gpuslice.scheduling.request import gpus_asked

START_WITH_ERROR = 10 * 60
START_WITHOUT_ERROR = 2 * 60 * 60
"""Images and weights can be slow to come."""
CRASH_MEMORY = 15 * 60
PAST_DELETION = 5 * 60


@frozen
class UnsettledPod:
    """It holds GPUs, and is starting, failing or ending."""

    pod: Pod
    progress: Progress
    units: Mapping[str, int]
    """By resource, with 0 for an unknown number."""
    error: str
    node_trouble: str
    events_unread: bool

    def cause(self, now: float) -> Cause | None:
        progress, crash = self.progress, self.progress.crash
        if is_overdue(self.pod, now):
            return Cause.TERMINATING
        if crash and now < crashing_until(crash):
            return Cause.CRASHING
        if progress.starting and progress.since is not None and now >= start_deadline(progress.since, self.error):
            return Cause.NOT_STARTING
        return None


class StuckPod(NamedTuple):
    found: UnsettledPod
    cause: Cause


def crashing_until(crash: Crash) -> float:
    return math.inf if crash.backing_off else (crash.last or -math.inf) + CRASH_MEMORY


def start_deadline(since: float, error: str) -> float:
    return since + (START_WITH_ERROR if error else START_WITHOUT_ERROR)


def is_overdue(pod: Pod, now: float) -> bool:
    deleted = pod.progress.deleted if pod.progress else None
    return deleted is not None and now - deleted >= PAST_DELETION


def stuck_at(pods: Iterable[UnsettledPod], now: float) -> list[StuckPod]:
    # Nearly all have only just begun to start, with nothing wrong.
    late = now - START_WITHOUT_ERROR
    suspects = (
        each for each in pods if each.error or (own := each.progress).crash or own.deleted or (own.since or 0) <= late
    )
    stuck = (StuckPod(each, cause) for each in suspects if (cause := each.cause(now)))
    return sorted(stuck, key=lambda each: (each.found.pod.namespace, each.found.pod.name))


def unsettled_pods(state: ClusterState) -> list[UnsettledPod]:
    """A cluster can have thousands that are just starting, so only the nodes that have changed are looked at again."""
    events_unread = state.unread("events") is not None

    def on_node(name: str) -> tuple[UnsettledPod, ...]:
        return tuple(_on_node(state, name, events_unread=events_unread))

    by_node = state.per_node(("unsettled", events_unread), lambda node: on_node(node.name))
    elsewhere = map(on_node, state.pods.on_node.groups.keys() - state.nodes.by_name.keys())
    with_errors = {notice.about.name for notice in state.of(Notice).values() if notice.news is News.KUBELET_ERROR}
    found = []
    for each in chain(*by_node, *elsewhere):
        if not each.units and each.pod.claims:  # What those ask for can change with no change on the node.
            each = replace(each, units=held_gpus(state, each.pod))
        if not each.units:
            continue
        if with_errors and each.pod.name in with_errors and (error := start_error(state, each.pod)) != each.error:
            each = replace(each, error=error)
        found.append(each)
    return found


def _on_node(state: ClusterState, node: str, *, events_unread: bool) -> Iterator[UnsettledPod]:
    for pod in state.pods.on_node[node]:
        if pod.progress and pod.may_use_devices:
            units = {} if pod.claims else gpus_asked(state, pod)
            yield UnsettledPod(pod, pod.progress, units, pod.progress.error, _node_trouble(state, pod), events_unread)


def held_gpus(state: ClusterState, pod: Pod) -> Mapping[str, int]:
    """A bound pod's, by resource, with 0 for an unknown number. Its other devices do not count."""
    if not pod.claims:
        return gpus_asked(state, pod)
    return contained(partial(_claimed, state, pod), lambda finding: {NVIDIA_DRIVER: 0})


def _claimed(state: ClusterState, pod: Pod) -> Mapping[str, int]:
    """Where its claims show their devices, there is no need to work out what they ask for."""
    claimed = [name for source in sources_of(state) for name in source.held_by(state, pod)]
    return Counter([name for name in claimed if name in state.resources.drivers]) or gpus_asked(state, pod)


def start_error(state: ClusterState, pod: Pod) -> str:
    """What keeps a bound pod from starting, by its status or by the kubelet's last event."""
    progress = pod.progress or Progress(starting=pod.phase == "Pending")
    if progress.error or not progress.starting:
        return progress.error
    errors = [
        notice
        for notice in notices(state, JobRef(pod.namespace, "Pod", pod.name))
        if notice.news is News.KUBELET_ERROR
        and is_about(notice, pod.created)
        and (notice.last is None or notice.last > (progress.advanced or 0))
    ]
    return max(errors, key=lambda notice: (notice.last or 0, notice.name)).message if errors else ""


def _node_trouble(state: ClusterState, pod: Pod) -> str:
    if node := state.nodes.by_name.get(pod.node):
        return "" if node.ready else "is not Ready"
    return "" if state.unread("nodes") else "is not among the cluster's nodes"

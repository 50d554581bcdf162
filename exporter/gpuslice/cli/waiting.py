"""`gpuslice why`, for work that waits."""

import time

from gpuslice.analysis.fractions.uncounted import find_uncounted
from gpuslice.analysis.scheduling.jobs.waiting import WaitingJob, waiting_jobs
from gpuslice.analysis.scheduling.pending import Blocker, Explainer, pending_gpu_pods
from gpuslice.analysis.scheduling.state import ClusterState
from gpuslice.cli.options import Format
from gpuslice.cli.output import number, print_json, print_table, say, say_lines, warn
from gpuslice.cli.pending import check_pending, find_named
from gpuslice.model.pods import Pod
from gpuslice.model.quantity import format_duration
from gpuslice.model.resources import GpuResources
from gpuslice.present.doubts import not_counted
from gpuslice.present.jobs import describe_job
from gpuslice.present.why import describe_pod, describe_refusal, job_stories, stories
from gpuslice.present.wording import some
from gpuslice.sources.kubernetes.reader import Reader


def explain_waiting(reader: Reader, resources: GpuResources, name: str, output: Format) -> None:
    state = ClusterState(reader.cluster(resources, rules=True, jobs=True, also=name), resources)
    explainer = Explainer(state)
    jobs, pods = waiting_jobs(explainer), pending_gpu_pods(state)
    named = find_named(state, name, jobs) if name else None
    if isinstance(named, Pod) and named.refusal:
        _print_refusal(state, named, output)
        return
    blockers = list(explainer.explain([check_pending(state, named)] if isinstance(named, Pod) else pods))
    if isinstance(named, WaitingJob):
        jobs, blockers = [named], [each for each in blockers if each.pod in named.waiting]
    elif named:
        jobs = [job for job in jobs if named in job.waiting]
    now, uncounted = time.time(), find_uncounted(state.nodes.listed, state.of(Pod).values(), resources)
    if uncounted.resources:
        warn(not_counted(uncounted))
    if output is Format.JSON:
        found = {"pods": [describe_pod(each, now) for each in blockers], "jobs": [describe_job(j, now) for j in jobs]}
        print_json({**found, **({"not_counted": uncounted.resources} if uncounted.resources else {})})
        return
    if blockers:
        print_table(("NAMESPACE", "POD", "RESOURCE", "UNITS", "AGE", "CAUSE"), (_row(each, now) for each in blockers))
        say_lines(stories(state, blockers, now))
    if uncounted.waiting and not named:
        asks = f"Pending for {some(uncounted.resources)}, which is not counted (see --extra-resource)"
        say_lines([*([""] if blockers else ()), f"{asks}: {some(map(str, uncounted.waiting), 9)}."])
    elif not blockers:
        say("No GPU pod is pending." if not jobs else "No GPU pod is pending, but work waits that has no pods yet.")
    if jobs:
        say()
        print_table(
            ("NAMESPACE", "JOB", "KIND", "PODS", "PLACED", "UNITS", "AGE", "CAUSE"), (_job_row(j, now) for j in jobs)
        )
        say_lines(job_stories(jobs, now))


def _age(created: float | None, now: float) -> str | None:
    return format_duration(now - created) if created else None


def _row(blocker: Blocker, now: float) -> tuple[object, ...]:
    asked = blocker.diagnosis
    return *blocker.pod.ref, asked.resource, asked.units, _age(blocker.pod.created, now), asked.cause


def _job_row(job: WaitingJob, now: float) -> tuple[object, ...]:
    namespace, kind, name = job.job
    units = number(sum(job.asks.values()))
    return namespace, name, kind, job.pods, len(job.placed), units, _age(job.created, now), job.cause


def _print_refusal(state: ClusterState, pod: Pod, output: Format) -> None:
    found = describe_refusal(state, pod)
    if output is Format.JSON:
        print_json({"pods": [], "jobs": [], "refused": found})
    else:
        say_lines([str(pod.ref), f"  {found['detail']}"])

"""Sentences for jobs that wait, and for workloads that are yet to be made."""

from collections.abc import Iterator
from typing import Any

from gpuslice.analysis.scheduling import findings
from gpuslice.analysis.scheduling.jobs.holds import Excess, Hold, Why
from gpuslice.analysis.scheduling.jobs.waiting import Outlook, WaitingJob
from gpuslice.analysis.scheduling.jobs.whole_fit import WholeFit
from gpuslice.present import causes
from gpuslice.present.doubts import because
from gpuslice.present.wording import amount_of, counted, number, some

_HOLDS = {
    Why.NO_SUCH_QUEUE: "The {subject} does not exist.",
    Why.STOPPED: "The {subject} is stopped.",
    Why.WRONG_NAMESPACE: "The {subject} does not take jobs from its namespace.",
    Why.NO_FLAVOR: "No flavor of the {subject} offers what it asks for on nodes that it selects and tolerates.",
    Why.OVER_CEILING: "It asks for more than the {subject} can ever give.",
    Why.INADMISSIBLE: "The {subject} cannot admit it as things are set up.",
    Why.CHECK_REJECTED: "The {subject} has rejected it.",
    Why.QUOTA_IN_USE: "The quota of the {subject} is in use.",
    Why.CHECK: "It has its quota, and waits for the {subject}.",
    Why.TURN: "It waits its turn in the {subject}.",
    Why.UNSEEN_QUEUE: "It goes through the {subject}, which gpuslice cannot see into without Kueue's own objects.",
    Why.RESOURCE_QUOTA: "The {subject} refuses its pods.",
    Why.SUSPENDED: "It is suspended, and in no queue.",
    Why.DEACTIVATED: "Its Workload is deactivated, and so in no queue.",
}
_ONCE = {Why.RESOURCE_QUOTA: "Once the quota allows them", Why.SUSPENDED: "Once resumed"}


def hold_sentences(hold: Hold) -> Iterator[str]:
    yield _HOLDS[hold.why].format(subject=hold.subject)
    if hold.excess:
        yield _excess(hold.excess, hold.why)
    if hold.message:
        yield f"{hold.speaker} says: {hold.message.rstrip('.')}."


def _excess(excess: Excess, why: Why) -> str:
    needs, limit, used = (amount_of(excess.resource, amount) for amount in excess[1:])
    if why is Why.OVER_CEILING or not excess.used:
        return f"It needs {needs}, and the limit is {limit}."
    return f"It needs {needs}, and the limit is {limit}, with {used} in use."


def _outlook(outlook: Outlook, resource: str, units: float) -> str:
    sentence = causes.sentence(resource, int(units), outlook.cause, outlook.finding)
    return " ".join([sentence, *causes.largest_holders(outlook.holders)])


def job_detail(job: WaitingJob, now: float) -> str:
    resource, units = next(iter(job.asks.items()))
    sentences = list(hold_sentences(job.hold)) if job.hold else []
    if job.gates and not job.hold:
        gates = "gate" if len(job.gates) == 1 else "gates"
        sentences.append(f"Its pods wait at the scheduling {gates} {some(job.gates)}.")
    if job.outlook and sentences and isinstance(job.outlook.finding, findings.Unknown):
        sentences.append(f"Whether it would then fit is unknown, because {because(job.outlook.finding.doubt)}.")
    elif job.outlook and sentences:
        once = _ONCE.get(job.hold.why, "Once admitted") if job.hold else "Once past that"
        if findings.would_run(job.outlook.finding):
            sentences.append(f"{once}, it would fit as the cluster is now.")
        else:
            sentences.append(f"{once}, it would still wait as the cluster is now, with the cause {job.outlook.cause}.")
            sentences.append(_outlook(job.outlook, resource, units))
    elif job.outlook:
        sentences.append(_outlook(job.outlook, resource, units))
    if job.gang and job.gang.unseen:
        sentences.append(causes.unseen_members(job.gang))
    if job.idle:
        held = " and ".join(f"{units:g} {resource}" for resource, units in job.idle.items())
        nodes = some(sorted({pod.node for pod in job.placed}))
        sentences.append(f"Meanwhile {held} stand idle under its {counted(len(job.placed), 'placed pod')}, on {nodes}.")
    return " ".join([*sentences, *causes.autoscaler(job.scaling, now)])


def describe_job(job: WaitingJob, now: float) -> dict[str, Any]:
    units = sum(job.asks.values())
    waits_on = job.outlook and (job.hold or job.gates) and not findings.would_run(job.outlook.finding)
    return {
        "namespace": job.job.namespace,
        "kind": job.job.kind,
        "name": job.job.name,
        "pods": job.pods,
        "placed": len(job.placed),
        "units": number(units),
        "cause": job.cause,
        "detail": job_detail(job, now),
        "once_admitted": job.outlook.cause if job.outlook and waits_on else None,
        "created": job.created,
    }


def whole_fit_summary(found: WholeFit) -> str:
    whose = f"{found.job.kind} {found.job.name}, of {counted(found.pods, 'pod')},"
    if found.outlook and isinstance(found.outlook.finding, findings.RoomForAll) and found.outlook.finding.unknown:
        return f"{whose} may or may not fit."
    if found.has_room and found.stopped_by:
        return f"{whose} has room on the nodes, but would not start now."
    return f"{whose} fits now." if found.fits else f"{whose} does not fit now."


def whole_fit_notes(found: WholeFit, *, said_why: bool) -> Iterator[str]:
    """With `said_why`, the cause of its one pod has been given already."""
    name = f"{found.job.kind} {found.job.name}"
    if found.outlook and not (found.has_room or said_why):
        yield f"{name}: {found.outlook.cause}. {_outlook(found.outlook, found.resource, 1)}"
    if found.full_nodes:
        yield f"{name}: its pod would wait on {some(found.full_nodes)}."
    if found.groups_with_room:
        yield f"{name}: {found.groups_with_room} of its {found.job.groups} groups would fit."
    if found.by_choice:
        yield f"{name}: its pods differ and room is tight, so a scheduler that places them one by one may strand one."
    if found.stopped_by:
        yield f"{name} would be stopped. {' '.join(hold_sentences(found.stopped_by))}"
    if found.may_stop:
        reason = {
            Why.RESOURCE_QUOTA: "if it is within that quota's scopes",
            Why.QUOTA_IN_USE: "unless it can borrow from the cohort",
        }.get(found.may_stop.why, "by its queue")
        yield f"{name} may be stopped, {reason}. {' '.join(hold_sentences(found.may_stop))}"

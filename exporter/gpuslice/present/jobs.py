"""Sentences for jobs that wait, and for workloads that are yet to be made."""

from collections.abc import Iterator
from typing import Any

from gpuslice.causes.jobs import Placement, WaitingJob
from gpuslice.causes.other import Unknown
from gpuslice.causes.uncertainty import because, not_checked, not_modelled
from gpuslice.model.causes import Subject
from gpuslice.present.pending import autoscaler, gang_as_asker, largest_holders, unseen_members
from gpuslice.scheduling.holds import Excess, Hold, HoldReason
from gpuslice.wording import amount_of, counted, number, some

_HOLDS = {
    HoldReason.NO_SUCH_QUEUE: "The {subject} does not exist.",
    HoldReason.STOPPED: "The {subject} is stopped.",
    HoldReason.WRONG_NAMESPACE: "The {subject} does not take jobs from its namespace.",
    HoldReason.NO_FLAVOR: "No flavor of the {subject} offers what it asks for on nodes that it selects and tolerates.",
    HoldReason.OVER_CEILING: "It asks for more than the {subject} can ever give.",
    HoldReason.INADMISSIBLE: "The {subject} cannot admit it as things are set up.",
    HoldReason.CHECK_REJECTED: "The {subject} has rejected it.",
    HoldReason.QUOTA_IN_USE: "The quota of the {subject} is in use.",
    HoldReason.NO_ROOM: "The {subject} admits it only once its pods have room.",
    HoldReason.NEVER_ROOM: "The {subject} can never admit it, as its nodes could not hold it even when empty.",
    HoldReason.CHECK: "It has its quota, and waits for the {subject}.",
    HoldReason.TURN: "It waits its turn in the {subject}.",
    HoldReason.UNSEEN_QUEUE: "It goes through the {subject}, which gpuslice cannot see into without "
    "{speaker}'s own objects.",
    HoldReason.RESOURCE_QUOTA: "The {subject} refuses its pods.",
    HoldReason.REFUSED: "Its pods are refused.",
    HoldReason.KUBELET_REFUSED: "A kubelet has refused {subject}.",
    HoldReason.KUBELET_EVICTED: "A kubelet has evicted {subject}.",
    HoldReason.NOT_RESUMED: "Its queue does not hold it back, yet it is still suspended. The log of the queue's "
    "controller should say why it was not resumed.",
    HoldReason.NO_PODS: "It should have pods and has none, and {subject}. Check that its controller runs.",
    HoldReason.SOME_PODS: "It has {subject}. Its controller's log should say why.",
    HoldReason.NOT_SERVING: "It has no GPU pod, and is not Ready: {subject}.",
    HoldReason.UNKNOWN_KIND: "It mentions {subject} and has no GPU pod. gpuslice does not know its kind.",
    HoldReason.MEMBER_STUCK: "It holds GPUs while its pod {subject}.",
    HoldReason.GIVEN_UP: "{speaker} has given up on it, and will not admit it until its Workload is set active again.",
    HoldReason.SUSPENDED: "It is suspended, and in no queue.",
    HoldReason.DEACTIVATED: "Its Workload is deactivated, and so in no queue.",
}
_ONCE = {
    HoldReason.RESOURCE_QUOTA: "Once the quota allows them",
    HoldReason.REFUSED: "Once they are accepted",
    HoldReason.SUSPENDED: "Once resumed",
}


def hold_sentences(hold: Hold) -> Iterator[str]:
    yield _HOLDS[hold.why].format(subject=hold.subject, speaker=hold.speaker)
    if hold.excess:
        yield _excess(hold.excess, hold.why)
    yield from hold.remarks
    if hold.message:
        yield f"{hold.speaker} says: {hold.message.rstrip('. ')}."
    if hold.unexplained:
        yield "gpuslice cannot explain that from what it reads, so it cannot tell when the job would start."


def _excess(excess: Excess, why: HoldReason) -> str:
    needs, limit, used = (amount_of(excess.resource, amount) for amount in excess[1:])
    if why is HoldReason.OVER_CEILING or not excess.used:
        return f"It needs {needs}, and the limit is {limit}."
    return f"It needs {needs}, and the limit is {limit}, with {used} in use."


def placement_sentences(placement: Placement, resource: str, units: float, asker: str = "It") -> str:
    sentence = placement.finding.sentence(Subject(placement.cause, resource, int(units), asker))
    return " ".join([sentence, *largest_holders(placement.holders)])


def job_detail(job: WaitingJob, now: float) -> str:
    resource, units = next(iter(job.asks.items()))
    asker = gang_as_asker(job.gang if job.placed else None)
    sentences = list(hold_sentences(job.hold)) if job.hold else []
    if job.gates and not job.hold:
        gates = "gate" if len(job.gates) == 1 else "gates"
        sentences.append(f"Its pods wait at the scheduling {gates} {some(job.gates)}.")
    if job.placement and job.is_held_for_room:
        sentences.insert(1, placement_sentences(job.placement, resource, units))
    elif job.placement and sentences and isinstance(job.placement.finding, Unknown):
        sentences.append(f"Whether it would then fit is unknown, because {because(job.placement.finding.uncertainty)}.")
    elif job.placement and sentences:
        once = _ONCE.get(job.hold.why, "Once admitted") if job.hold else "Once past that"
        if job.once_admitted is None:
            sentences.append(f"{once}, it would fit as the cluster is now.")
        elif job.placement.finding.would_run:
            if job.placement.unmodelled:
                sentences.append(
                    f"{not_modelled('It', job.placement.unmodelled)}, so whether it then starts is unknown."
                )
            elif job.hold and job.hold.why is HoldReason.UNSEEN_QUEUE:
                sentences.append("Its pods have room now, but the queue may hold them to other nodes.")
            sentences += not_checked(job.placement.unchecked)
        else:
            sentences.append(
                f"{once}, it would still wait as the cluster is now, with the cause {job.placement.cause}."
            )
            sentences.append(placement_sentences(job.placement, resource, units, asker))
    elif job.placement:
        sentences.append(placement_sentences(job.placement, resource, units, asker))
    if job.gang and job.gang.unseen:
        sentences.append(unseen_members(job.gang))
    if job.idle:
        asked, held = (" and ".join(f"{n:g} {name}" for name, n in each.items()) for each in (job.asks, job.idle))
        placed = f"{counted(len(job.placed), 'placed pod')}, on {some(sorted({pod.node for pod in job.placed}))}"
        stand = "stands" if sum(job.idle.values()) == 1 else "stand"
        idle = f"Of those, {held} {stand} idle under its {placed}, until all its pods run."
        sentences.insert(0, f"It asks for {asked} in all. {idle}")
    return " ".join([*sentences, *autoscaler(job.scaling, now)])


def describe_job(job: WaitingJob, now: float) -> dict[str, Any]:
    units = sum(job.asks.values())
    return {
        "namespace": job.job.namespace,
        "kind": job.job.kind,
        "name": job.job.name,
        "pods": max(job.pods, len(job.placed)) or None,
        "placed": len(job.placed),
        "units": number(units) or None,
        "cause": job.cause,
        "detail": job_detail(job, now),
        "once_admitted": job.once_admitted,
        "queue": job.queue or None,
        "created": job.created,
    }

"""All that is said of a pending pod, around the sentence of its cause."""

from collections.abc import Sequence
from functools import lru_cache

from gpuslice.causes.idle import Idle, IdleReason
from gpuslice.causes.pending import Diagnosis, PendingPod
from gpuslice.causes.uncertainty import not_checked, not_modelled
from gpuslice.cluster.holders import LargeHolder
from gpuslice.model.causes import Cause, Subject
from gpuslice.model.jobs import News
from gpuslice.model.quantity import format_duration
from gpuslice.present.stuck import overdue
from gpuslice.scheduling.autoscaling import Scaling
from gpuslice.scheduling.gangs import Gang
from gpuslice.wording import are, some

_WHERE = {
    IdleReason.NOT_ADVERTISING: "on nodes that advertise none",
    IdleReason.NOT_OFFERED: "not offered under any name",
    IdleReason.UNUSED_CLAIM: "kept by claims that no pod uses",
    IdleReason.OTHER_RESOURCE: "offered under another name",
    IdleReason.SELECTOR: "not among those that it selects",
    IdleReason.TAINT: "behind taints that it does not tolerate",
    IdleReason.UNAVAILABLE: "unhealthy, or on nodes that are out of service",
    IdleReason.TOO_FEW: "on nodes that have too little free for it",
    IdleReason.CPU_MEMORY: "on nodes that lack CPU, memory or another resource",
    IdleReason.POD_AFFINITY: "on nodes that pod affinity rules out",
    IdleReason.SPREAD: "on nodes that its topology spread rules out",
    IdleReason.VOLUME: "on nodes that its volumes rule out",
    IdleReason.HOST_PORT: "on nodes where its host ports are taken",
    IdleReason.GATED: "out of its reach while it is gated",
    IdleReason.GANG: "enough for this pod, and not for its whole gang",
    IdleReason.OTHER: "idle for no reason that gpuslice knows",
}
_ROUNDED_FROM = 5
"""Beside so many idle cards, the parts of shared ones only puzzle."""
_TOLD_BY = {Cause.OTHER: IdleReason.OTHER, Cause.GATED: IdleReason.GATED, Cause.FRAGMENTATION: IdleReason.TOO_FEW}


def detail(diagnosis: Diagnosis) -> str:
    subject = Subject(diagnosis.cause, diagnosis.resource, diagnosis.units, gang_as_asker(diagnosis.gang))
    sentences = [diagnosis.finding.sentence(subject), *diagnosis.remarks, *largest_holders(diagnosis.holders)]
    if diagnosis.cause is not Cause.GATED:
        sentences += not_checked(diagnosis.unchecked)
        if diagnosis.unmodelled:
            sentences.append(f"{not_modelled('It', diagnosis.unmodelled)}.")
    elif diagnosis.after_gate:
        sentences.append(f"Even then it would wait, with the cause {diagnosis.after_gate}.")
    return " ".join(sentences)


def gang_as_asker(gang: Gang | None) -> str:
    """What a gang needs is more than one of its pods asks for, and less than the whole once some are placed."""
    return "It" if gang is None else "The rest of the gang" if gang.placed else "The gang"


def pod_detail(pending_pod: PendingPod, now: float) -> str:
    """With its gang, and what an autoscaler says of it."""
    sentences = [detail(pending_pod.diagnosis), *_idle(idle_elsewhere(pending_pod), pending_pod.diagnosis.cause)]
    sentences += [*_stuck_victims(pending_pod, now), *autoscaler(pending_pod.scaling, now)]
    if gang := pending_pod.gang:
        sentences.insert(0, f"It is one of the {gang.size} pods that {gang.job.kind} {gang.job.name} needs at once.")
        sentences += [unseen_members(gang)] if gang.unseen else []
    return " ".join(sentences)


def idle_elsewhere(pending_pod: PendingPod) -> tuple[Idle, ...]:
    """What would do for a gang's pod alone is idle for the gang's sake."""
    account = pending_pod.diagnosis.idle
    idle = account.by_reason if account else ()
    if not pending_pod.gang or pending_pod.diagnosis.cause is Cause.OTHER:
        return idle
    return tuple(each._replace(reason=IdleReason.GANG) if each.reason is IdleReason.OTHER else each for each in idle)


@lru_cache(maxsize=1024)
def _idle(idle: tuple[Idle, ...], cause: Cause) -> Sequence[str]:
    """Nothing, where the cause's own sentence has accounted for them all."""
    if all(each.reason is _TOLD_BY.get(cause) for each in idle):
        return []
    total, (reason, gpus) = round(sum(each.gpus for each in idle), 2), idle[0]
    about = ""
    if gpus >= _ROUNDED_FROM and total != round(total):
        about, total, gpus = "About ", round(total), round(gpus)
    share = f"{gpus:g} of them {'is' if gpus == 1 else 'are'}" if idle[1:] else "and it is" if total == 1 else "all"
    in_all = f"{about}{are(total, 'GPU')} idle in the cluster"
    return [f"{in_all}{';' if idle[1:] else ','} {share} {_WHERE[reason]} ({reason})."]


def _stuck_victims(pending_pod: PendingPod, now: float) -> list[str]:
    if not (victims := pending_pod.stuck_victims(now)):
        return []
    names = some(f"{victim.ref} ({overdue(victim, now)})" for victim in victims)
    return [f"Its preemption on {victims[0].node} is held up by what is stuck terminating there: {names}."]


def unseen_members(gang: Gang) -> str:
    return f"{gang.unseen} of its {gang.size} pods cannot be seen yet, and are taken to be like the rest."


def largest_holders(holders: Sequence[LargeHolder]) -> list[str]:
    own, rivals = [], []
    for (namespace, kind, name), units, is_own in holders:
        if is_own:
            own.append(f"Its own {kind} already holds {round(units, 2):g} there.")
        else:
            rivals.append(f"{kind} {namespace}/{name} ({round(units, 2):g})")
    return [*own, f"The largest {'other ' if own else ''}holders there: {', '.join(rivals)}."] if rivals else own


def autoscaler(scaling: Scaling | None, now: float) -> list[str]:
    if scaling is None:
        return []
    notice = scaling.latest
    if scaling.is_coming(now):
        verdict = "A node is on its way"
    elif notice.news is News.NODE_COMING:
        ago = f" {format_duration(now - scaling.asked_at)} ago" if scaling.asked_at else ""
        verdict = f"A node was asked for{ago}, and none that takes it has come"
    else:
        verdict = "No node is being added for it"
    return [f"{verdict}; {notice.source} says: {notice.message.rstrip('.')}."]

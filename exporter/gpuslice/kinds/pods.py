"""A Pod object, to the model."""

import math
import re
from dataclasses import replace
from functools import lru_cache, partial
from sys import intern
from typing import Any

import msgspec

from gpuslice.kinds import pod_fields as fields
from gpuslice.kinds import wire
from gpuslice.kinds.kind import Kind
from gpuslice.kinds.marks import Marks, WrittenPod, read_marks
from gpuslice.kinds.memberships import find_group
from gpuslice.kinds.pod_progress import to_progress
from gpuslice.kinds.pod_specs import to_spec, with_wishes, without
from gpuslice.kinds.revisions import find_revision
from gpuslice.kinds.salvage import UNREADABLE, bare_pod
from gpuslice.kinds.volumes import to_request
from gpuslice.model.integrations import Integrations
from gpuslice.model.pods import Owner, Pod, PodClaim, PodVolume, Rejection, Runtime, Waiting
from gpuslice.model.quantity import parse_amount
from gpuslice.model.volumes import VolumeRequest

# The CronJob controller names a Job after its scheduled time, in minutes since 1970.
_CRON_JOB = re.compile(r"(.+)-[23]\d{7}")


def to_pod(integrations: Integrations, item: fields.Pod, *, runtime: bool = False) -> Pod:
    metadata, spec, status = item.metadata, item.spec or fields.Spec(), item.status or fields.Status()
    labels = wire.to_labels(metadata.labels)
    controller, workload = _owners(metadata)
    shape, claims = to_spec(_resized(spec, status)), _claims(spec, status) if spec.resource_claims else ()
    marked = WrittenPod(metadata.name, metadata.labels or {}, metadata.annotations or {}, spec, controller)
    marks, written = read_marks(marked, integrations), None
    if marks.wishes:
        shape = with_wishes(shape, marks.wishes)
    if spec.node_name and (extended := status.extended_resource_claim_status):
        # The scheduler met this request with a claim, so it is counted as the claim and not again as a resource.
        served = frozenset(mapping.resource_name for mapping in extended.request_mappings or ())
        shape, written = without(shape, served), shape
        claims += (PodClaim(extended.resource_claim_name),)
    has_devices = bool(claims or shape.card_wishes or shape.has_extended_resources)
    group = find_group(marked, marks)
    return Pod(
        intern(metadata.namespace or "default"),
        metadata.name,
        shape,
        intern(spec.node_name),
        intern(status.phase or "Pending"),
        wire.seconds(metadata.creation_timestamp),
        wire.seconds(status.start_time),
        metadata.deletion_timestamp is not None,
        _is_preempted(status),
        controller,
        workload,
        claims,
        waiting=None if spec.node_name else _waiting(status),
        runtime=_runtime(metadata, spec, status, marks) if runtime else None,
        labels=labels,
        pinned_until=marks.pinned_for and marks.pinned_for + (wire.seconds(status.start_time) or math.inf),
        volumes=_volumes(metadata.name, spec.volumes) if spec.volumes else (),
        not_ready=_is_not_ready(status),
        group=group,
        written_spec=written,
        promise=marks.promise,
        domain_request=marks.domain_request,
        refusal=_refusal(metadata, status) if status.phase == "Failed" else None,
        eviction=_eviction(metadata, status) if status.phase == "Failed" else None,
        progress=to_progress(metadata, status, matters=has_devices or group is not None) if spec.node_name else None,
        revision=marks.revision or find_revision(marked, workload) if has_devices else None,
    )


def _salvaged(integrations: Integrations, written: Any) -> Pod:
    pod = to_pod(integrations, bare_pod(written))
    return replace(pod, spec=replace(pod.spec, unmodelled=(UNREADABLE,)), pinned_until=math.inf)


def pod_kind(integrations: Integrations) -> Kind[Pod]:
    unfinished = "status.phase!=Succeeded,status.phase!=Failed"
    return Kind(
        "Pod",
        "pods",
        "v1",
        fields.Pod,
        partial(to_pod, integrations),
        unfinished,
        salvage=partial(_salvaged, integrations),
    )


def _is_not_ready(status: fields.Status) -> bool:
    for condition in status.conditions or ():
        if condition.type == "Ready":
            return str(condition.status) != "True"
    return False


def _is_preempted(status: fields.Status) -> bool:
    for condition in status.conditions or ():
        if condition.reason == "PreemptionByScheduler":
            return str(condition.status) == "True"
    return False


def _volumes(pod: str, volumes: list[fields.Volume]) -> tuple[PodVolume, ...]:
    found = []
    for volume in volumes:
        if volume.persistent_volume_claim:
            found.append(PodVolume(volume.persistent_volume_claim.claim_name))
        elif volume.ephemeral:
            template = volume.ephemeral.volume_claim_template
            found.append(PodVolume(f"{pod}-{volume.name}", to_request(template) if template else VolumeRequest()))
    return tuple(found)


def _claims(spec: fields.Spec, status: fields.Status) -> tuple[PodClaim, ...]:
    made = {each.name: each.resource_claim_name for each in status.resource_claim_statuses or ()}
    return tuple(
        PodClaim(each.resource_claim_name or made.get(each.name, ""), each.resource_claim_template_name)
        for each in spec.resource_claims or ()
        if made.get(each.name) != ""  # A status with no name means that no claim was needed.
    )


def _owners(metadata: wire.Metadata) -> tuple[Owner | None, Owner | None]:
    for reference in metadata.owner_references or ():
        if reference.controller:
            kind, name, version = map(wire.short, (reference.kind, reference.name, reference.api_version))
            return _shared_owners(kind, name, version, (metadata.labels or {}).get("pod-template-hash"))
    return None, None


@lru_cache(maxsize=4096)
def _shared_owners(kind: str, name: str, api_version: str, template_hash: str | None) -> tuple[Owner, Owner]:
    """The controller and the workload. Names tell the second, which spares reading ReplicaSets and Jobs."""
    controller = Owner(intern(kind), name, intern(api_version))
    if kind == "ReplicaSet" and template_hash and name.endswith(f"-{template_hash}"):
        return controller, Owner("Deployment", name.removesuffix(f"-{template_hash}"))
    if kind == "Job" and (match := _CRON_JOB.fullmatch(name)):
        return controller, Owner("CronJob", match[1])
    return controller, controller


def _resized(spec: fields.Spec, status: fields.Status) -> fields.Spec:
    """While a pod is resized in place, the scheduler counts the larger of what it asks for and what it has."""
    if spec.resources and status.resources:
        spec = msgspec.structs.replace(spec, resources=_larger(spec.resources, status, status))
    if not status.container_statuses and not status.init_container_statuses:
        return spec
    statuses = {
        container.name: container
        for container in (*(status.container_statuses or ()), *(status.init_container_statuses or ()))
        if container.resources
    }
    if not statuses:
        return spec

    def resize(container: fields.Container) -> fields.Container:
        actual = statuses.get(container.name)
        if not (actual and container.resources):
            return container
        resources = _larger(container.resources, actual, status)
        return (
            container if resources is container.resources else msgspec.structs.replace(container, resources=resources)
        )

    return msgspec.structs.replace(
        spec,
        containers=[resize(container) for container in spec.containers or ()],
        init_containers=[resize(item) if item.restart_policy else item for item in spec.init_containers or ()],
    )


def _larger(
    written: wire.Resources, actual: fields.ContainerStatus | fields.Status, status: fields.Status
) -> wire.Resources:
    asked = written.requests or {}
    has = ((actual.resources and actual.resources.requests) or {}, actual.allocated_resources or {})
    if has[0] == asked and has[1] in (asked, {}):
        return written
    infeasible = any(
        item.type == "PodResizePending" and item.reason == "Infeasible" for item in status.conditions or ()
    )
    requests = dict(asked)
    for name in ("cpu", "memory"):
        sizes = [source[name] for source in (has if infeasible else (asked, *has)) if name in source]
        if sizes and sizes.count(asked.get(name, "")) < len(sizes):
            requests[name] = max((parse_amount(name, str(size)), str(size)) for size in sizes)[1]
    return written if requests == asked else wire.Resources(requests, written.limits)


def _waiting(status: fields.Status) -> Waiting:
    """A scheduler that binds in a step of its own tells of a failure there in a condition of its own."""
    said = (item.message for item in status.conditions or () if item.type in ("PodScheduled", "PodBound"))
    message = "; ".join(filter(None, said))
    return Waiting(intern(message), status.nominated_node_name)


def _runtime(metadata: wire.Metadata, spec: fields.Spec, status: fields.Status, marks: Marks) -> Runtime:
    mirror = (metadata.annotations or {}).get("kubernetes.io/config.mirror")
    ordinary = {container.name for container in spec.init_containers or () if container.restart_policy != "Always"}
    inits = status.init_container_statuses or []
    running_inits = [item for item in inits if item.name in ordinary and item.state and item.state.running]
    return Runtime(
        uids=tuple(str(uid) for uid in (metadata.uid, mirror) if uid),
        container_ids=_container_ids([*(status.container_statuses or ()), *inits]),
        running_init_ids=_container_ids(running_inits),
        borrows_gpu=any(wish.fraction or wish.memory or wish.problem for wish in marks.wishes),
    )


def _container_ids(statuses: list[fields.ContainerStatus]) -> tuple[str, ...]:
    return tuple(status.container_id.rpartition("://")[2] for status in statuses if status.container_id)


def _refusal(metadata: wire.Metadata, status: fields.Status) -> Rejection | None:
    about_devices = status.reason in ("UnexpectedAdmissionError", "TopologyAffinityError") or (
        status.reason.startswith("OutOf") and "/" in status.reason
    )
    if not (about_devices or status.reason.startswith("OutOf") or status.message.startswith("Pod was rejected")):
        return None
    return Rejection(intern(status.reason), intern(status.message), _failed_at(metadata, status), about_devices)


def _eviction(metadata: wire.Metadata, status: fields.Status) -> Rejection | None:
    if status.reason != "Evicted" or _refusal(metadata, status):
        return None
    return Rejection(intern(status.reason), status.message, _failed_at(metadata, status), about_devices=False)


def _failed_at(metadata: wire.Metadata, status: fields.Status) -> float | None:
    """The failure has no time of its own, and it can come long after the pod was made."""
    times = [metadata.creation_timestamp, status.start_time, *(c.last_transition_time for c in status.conditions or ())]
    return max((time.timestamp() for time in times if time), default=None)

"""An object with pod templates, to the model."""

from dataclasses import replace
from typing import Any

import msgspec

from gpuslice.kinds import pod_fields, volumes, wire
from gpuslice.kinds.kind import decode
from gpuslice.kinds.pods import to_pod
from gpuslice.kinds.workloads import (
    NEW,
    POD,
    STATEFUL_SET,
    Template,
    WorkloadKind,
    at,
    controller_of,
    count_at,
    entries_at,
)
from gpuslice.model.frozen import FrozenMap
from gpuslice.model.integrations import Integrations
from gpuslice.model.jobs import Job, PodSet
from gpuslice.model.pods import Pod, PodVolume


def templates_of(kind: WorkloadKind, metadata: wire.Metadata, spec: Any) -> list[Template]:
    if kind is POD:
        own = {"labels": metadata.labels, "annotations": metadata.annotations}
        return [Template("", {"metadata": own, "spec": spec}, 1, {})]
    if not (templates := list(kind.templates(metadata.name, spec if isinstance(spec, dict) else {}))):
        raise ValueError("it has no pod template")
    return templates


def to_job(
    integrations: Integrations, kind: WorkloadKind, metadata: wire.Metadata, spec: Any, namespace: str = "default"
) -> Job:
    """Raises ValueError for a spec that the API server or its controller would refuse."""
    namespace, labels = metadata.namespace or namespace, metadata.labels or {}
    claims = read_as(entries_at(spec, "volumeClaimTemplates"), list[volumes.Claim]) if kind is STATEFUL_SET else ()
    own_volumes = tuple(PodVolume(f"{claim.metadata.name}-{NEW}", volumes.to_request(claim)) for claim in claims)
    sets = []
    for number, each in enumerate(templates_of(kind, metadata, spec)):
        pod = to_new_pod(integrations, each, namespace, f"{metadata.name}/{number}")
        sets.append(PodSet(replace(pod, volumes=pod.volumes + own_volumes) if own_volumes else pod, each.pods))
    if passed_on := at(spec, "jobTemplate", "metadata", "labels"):
        labels = read_as(passed_on, dict[str, str]) | labels
    return Job(
        namespace,
        kind.called,
        metadata.name,
        tuple(sets),
        groups=count_at(spec, *kind.groups.split(".")) if kind.groups else 1,
        minimum=kind.minimum(spec),
        suspended=(at(spec, "suspend") or at(spec, "runPolicy", "suspend")) is True and kind.name != "CronJob",
        queue=str(at(spec, *kind.queue.split(".")) or ""),
        labels=wire.to_labels(labels),
        written_kind=kind.name,
        owner=controller_of(integrations, metadata),
        created=wire.seconds(metadata.creation_timestamp),
    )


def read_as(value: Any, shape: Any) -> Any:
    try:
        return decode(msgspec.Raw(msgspec.json.encode(value)), shape)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def to_new_pod(integrations: Integrations, found: Template, namespace: str, name: str) -> Pod:
    if not at(found.template, "spec", "containers"):
        raise ValueError(f"it has no {found.where}{'.' if found.where else ''}spec.containers")
    written = {key: at(found.template, "metadata", key) for key in ("labels", "annotations")}
    metadata = {"namespace": namespace, "name": name, **{key: value for key, value in written.items() if value}}
    pod = to_pod(integrations, read_as({"metadata": metadata, "spec": found.template["spec"]}, pod_fields.Pod))
    if not (found.labels or pod.group or pod.promise):
        return pod
    return replace(pod, labels=FrozenMap({**found.labels, **pod.labels}), group=None, promise=None)

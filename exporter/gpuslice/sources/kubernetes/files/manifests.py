"""The pod in a manifest that a user wrote, as its controller would make it."""

from dataclasses import replace
from typing import Any

import msgspec

from gpuslice.model.claims import ClaimTemplate
from gpuslice.model.cluster import Cluster, ClusterObject
from gpuslice.model.errors import GpusliceError
from gpuslice.model.frozen import FrozenMap
from gpuslice.model.pods import Pod, PodVolume
from gpuslice.model.volumes import VolumeClaim
from gpuslice.sources.kubernetes.catalogue import Kinds
from gpuslice.sources.kubernetes.files.dump import Dump
from gpuslice.sources.kubernetes.kind import decode
from gpuslice.sources.kubernetes.kinds import pod_fields, volumes
from gpuslice.sources.kubernetes.kinds.claims import CLAIMS, TEMPLATES
from gpuslice.sources.kubernetes.kinds.pods import to_pod

MAX_MANIFEST = 16 * 2**20

_TEMPLATE = ("spec", "template")
_POD_PATHS = {
    "Pod": (),
    **dict.fromkeys(("Deployment", "StatefulSet", "Job", "ReplicaSet", "ReplicationController"), _TEMPLATE),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
}
_JOB_LABELS = ("job-name", "batch.kubernetes.io/job-name", "controller-uid", "batch.kubernetes.io/controller-uid")
_REVISION_LABELS = {
    "Deployment": ("pod-template-hash",),
    "StatefulSet": ("controller-revision-hash",),
    "Job": _JOB_LABELS,
    "CronJob": _JOB_LABELS,
}
"""What each controller adds. The copies have one value, and no pod that exists has it."""
_NEW = "(new)"
_BESIDE_THE_POD: Kinds = (CLAIMS, TEMPLATES, volumes.VOLUME_CLAIMS, volumes.VOLUMES, volumes.STORAGE_CLASSES)


def find_pod(manifest: Dump, path: str) -> Pod:
    found = [(kind, item) for kind, item in manifest.objects if kind in _POD_PATHS]
    if not found:
        kinds = ", ".join(dict.fromkeys(kind for kind, _ in manifest.objects)) or "nothing"
        raise GpusliceError(f"{path} has no pod in it, only {kinds}; give a Pod, Deployment, StatefulSet or Job")
    if len(found) > 1:
        raise GpusliceError(f"{path} has {len(found)} workloads ({', '.join(kind for kind, _ in found[:5])}); give one")
    kind, item = found[0][0], msgspec.json.decode(found[0][1])
    template = _at(item, *_POD_PATHS[kind])
    if not _at(template, "spec", "containers"):
        raise GpusliceError(f"the {kind} in {path} has no {'.'.join((*_POD_PATHS[kind], 'spec', 'containers'))}")
    metadata = {"namespace": _at(item, "metadata", "namespace"), "labels": _at(template, "metadata", "labels")}
    try:
        pod = to_pod(_read({"metadata": metadata, "spec": template["spec"]}, pod_fields.Pod))
        claims = _read(_at(item, "spec", "volumeClaimTemplates") or [], list[volumes.Claim])
        own = tuple(PodVolume(f"{claim.metadata.name}-{_NEW}", volumes.to_request(claim)) for claim in claims)
    except (ValueError, msgspec.ValidationError) as error:
        raise GpusliceError(f"cannot read the {kind} in {path}: {error}; kubectl would refuse it too") from None
    labels = FrozenMap({**dict.fromkeys(_REVISION_LABELS.get(kind, ()), _NEW), **pod.labels})
    return replace(pod, labels=labels, volumes=pod.volumes + own)


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _read(value: Any, shape: Any) -> Any:
    return decode(msgspec.Raw(msgspec.json.encode(value)), shape)


def with_own_objects(cluster: Cluster, manifest: Dump) -> Cluster:
    """The manifest's templates replace the cluster's. Its claims yield to those that exist, which may be in use."""

    def refuse(problem: str) -> None:
        raise GpusliceError(problem.removeprefix("left out "))

    own: list[ClusterObject] = []
    for kind in _BESIDE_THE_POD:
        own += manifest.list_all(kind, refuse) if manifest.has(kind) else ()
    own = [replace(each, is_new=True) if isinstance(each, VolumeClaim) else each for each in own]
    templates = [each for each in own if isinstance(each, ClaimTemplate)]
    return replace(cluster, others=(*own, *cluster.others, *templates))

"""The pod in a manifest that a user wrote."""

from dataclasses import replace
from typing import Any

from gpuslice.model.claims import Dra
from gpuslice.model.cluster import Cluster
from gpuslice.model.errors import GpusliceError
from gpuslice.model.pods import Pod
from gpuslice.sources.kubernetes import wire
from gpuslice.sources.kubernetes.files.dump import Dump, to_wire
from gpuslice.sources.kubernetes.kinds.claims import CLAIMS, TEMPLATES
from gpuslice.sources.kubernetes.kinds.pods import to_pod

MAX_MANIFEST = 16 * 2**20

_TEMPLATE = ("spec", "template")
_POD_PATHS = {
    "Pod": (),
    **dict.fromkeys(("Deployment", "StatefulSet", "Job", "ReplicaSet", "ReplicationController"), _TEMPLATE),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
}


def find_pod(manifest: Dump, path: str) -> Pod:
    found = [(kind, item) for kind in _POD_PATHS for item in manifest.by_kind.get(kind, ())]
    if not found:
        kinds = ", ".join(manifest.by_kind) or "nothing"
        raise GpusliceError(f"{path} has no pod in it, only {kinds}; give a Pod, Deployment, StatefulSet or Job")
    if len(found) > 1:
        raise GpusliceError(f"{path} has {len(found)} workloads ({', '.join(kind for kind, _ in found[:5])}); give one")
    kind, item = found[0]
    template: Any = item
    for key in _POD_PATHS[kind]:
        template = template.get(key) if isinstance(template, dict) else None
    spec = template.get("spec") if isinstance(template, dict) else None
    if not isinstance(spec, dict) or not spec.get("containers"):
        raise GpusliceError(f"the {kind} in {path} has no {'.'.join((*_POD_PATHS[kind], 'spec', 'containers'))}")
    try:
        return to_pod(to_wire({"metadata": item.get("metadata") or {}, "spec": spec}, wire.Pod))
    except ValueError as error:
        raise GpusliceError(f"cannot read the {kind} in {path}: {error}; kubectl would refuse it too") from None


def with_own_claims(cluster: Cluster, manifest: Dump) -> Cluster:
    """The manifest's templates replace the cluster's. Its claims yield to those that exist, which may be allocated."""

    def refuse(problem: str) -> None:
        raise GpusliceError(problem.removeprefix("left out "))

    dra = cluster.dra or Dra()
    claims, templates = (manifest.list_all(kind, refuse) for kind in (CLAIMS, TEMPLATES))
    existing = {(claim.namespace, claim.name) for claim in dra.claims}
    new = (claim for claim in claims if (claim.namespace, claim.name) not in existing)
    return replace(cluster, dra=replace(dra, claims=(*dra.claims, *new), templates=(*dra.templates, *templates)))

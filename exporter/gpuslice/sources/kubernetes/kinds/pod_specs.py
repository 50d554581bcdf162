"""A pod's spec, to the model."""

from dataclasses import replace
from functools import lru_cache

import msgspec

from gpuslice.model.frozen import FrozenMap
from gpuslice.model.pods import Constraints, Container, NodeTerm, PodSpec, Requirement, Toleration
from gpuslice.model.quantity import Amounts
from gpuslice.sources.kubernetes import wire


def to_spec(spec: wire.PodSpec) -> PodSpec:
    """Equal specs come back as one object, and are converted only once."""
    return _decode_spec(msgspec.json.encode(msgspec.structs.replace(spec, node_name="", resource_claims=None)))


@lru_cache(maxsize=4096)
def _decode_spec(encoded: bytes) -> PodSpec:
    spec = msgspec.json.decode(encoded, type=wire.PodSpec)
    containers = tuple(map(_container, spec.containers or ()))
    init_containers = tuple(map(_container, spec.init_containers or ()))
    return _shared_spec(
        PodSpec(
            containers=containers,
            init_containers=init_containers,
            pod_requests=_pod_requests(spec.resources, containers + init_containers),
            overhead=wire.amounts(spec.overhead),
            constraints=_shared_constraints(_constraints(spec)),
            priority=spec.priority or 0,
            scheduler=spec.scheduler_name or "default-scheduler",
            gates=tuple(gate.name for gate in spec.scheduling_gates or ()),
            local_storage=any(map(_is_local, spec.volumes or ())),
            unmodelled=_unmodelled(spec),
        )
    )


@lru_cache(maxsize=1024)
def without(spec: PodSpec, resources: frozenset[str]) -> PodSpec:
    def stripped(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(
            replace(each, requests=FrozenMap({name: n for name, n in each.requests.items() if name not in resources}))
            for each in containers
        )

    return replace(spec, containers=stripped(spec.containers), init_containers=stripped(spec.init_containers))


@lru_cache(maxsize=16384)
def _shared_spec(spec: PodSpec) -> PodSpec:
    return spec


@lru_cache(maxsize=4096)
def _shared_constraints(constraints: Constraints) -> Constraints:
    return constraints


def _container(container: wire.Container) -> Container:
    resources = container.resources or wire.Resources()
    # In a manifest that the API server has not defaulted yet, a limit with no request is the request.
    requests = wire.amounts({**(resources.limits or {}), **(resources.requests or {})})
    return Container(requests, sidecar=container.restart_policy == "Always")


def _pod_requests(resources: wire.Resources | None, containers: tuple[Container, ...]) -> Amounts:
    resources = resources or wire.Resources()
    # A pod-level limit becomes the request only if no container asks for that resource, huge pages aside.
    limits = {
        name: limit
        for name, limit in (resources.limits or {}).items()
        if name.startswith("hugepages-") or not any(name in container.requests for container in containers)
    }
    return wire.amounts({**limits, **(resources.requests or {})})


def to_requirements(requirements: list[wire.Requirement] | None) -> tuple[Requirement, ...]:
    return tuple(Requirement(item.key, item.operator, tuple(item.values or ())) for item in requirements or ())


def to_terms(selector: wire.NodeSelector) -> tuple[NodeTerm, ...]:
    return tuple(
        NodeTerm(to_requirements(term.match_expressions), to_requirements(term.match_fields))
        for term in selector.node_selector_terms or ()
    )


def to_tolerations(tolerations: list[wire.Toleration] | None) -> tuple[Toleration, ...]:
    return tuple(Toleration(item.key, item.operator or "Equal", item.value, item.effect) for item in tolerations or ())


def _constraints(spec: wire.PodSpec) -> Constraints:
    required = spec.affinity.node_affinity.required if spec.affinity and spec.affinity.node_affinity else None
    return Constraints(
        node_selector=FrozenMap(spec.node_selector or {}),
        affinity=to_terms(required) if required else None,
        tolerations=to_tolerations(spec.tolerations),
    )


def _is_local(volume: wire.Volume) -> bool:
    # Nearly every GPU pod mounts /dev/shm as an emptyDir in memory, which holds nothing that outlives its processes.
    return bool(volume.host_path or (volume.empty_dir and volume.empty_dir.medium != "Memory"))


def _unmodelled(spec: wire.PodSpec) -> tuple[str, ...]:
    affinity = spec.affinity or wire.Affinity()
    containers = (*(spec.containers or ()), *(spec.init_containers or ()))
    spreads = spec.topology_spread_constraints or ()
    rules = {
        "pod affinity": affinity.pod_affinity and affinity.pod_affinity.required,
        "pod anti-affinity": affinity.pod_anti_affinity and affinity.pod_anti_affinity.required,
        "topology spread": any(spread.when_unsatisfiable == "DoNotSchedule" for spread in spreads),
        "persistent volumes": any(volume.persistent_volume_claim or volume.ephemeral for volume in spec.volumes or ()),
        "host ports": any(port.host_port for container in containers for port in container.ports or ()),
    }
    return tuple(rule for rule, used in rules.items() if used)

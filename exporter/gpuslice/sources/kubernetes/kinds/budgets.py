"""A PodDisruptionBudget object, to the model."""

from gpuslice.model.budgets import DisruptionBudget
from gpuslice.model.pods import Requirement
from gpuslice.sources.kubernetes import wire
from gpuslice.sources.kubernetes.collection import Collection
from gpuslice.sources.kubernetes.kinds.pod_specs import to_requirements


class _Selector(wire.Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: list[wire.Requirement] | None = None


class _Spec(wire.Wire):
    selector: _Selector | None = None


class _Status(wire.Wire):
    disruptions_allowed: int = 0
    observed_generation: int | None = None


class PodDisruptionBudget(wire.Object):
    spec: _Spec | None = None
    status: _Status | None = None


def _to_budget(item: PodDisruptionBudget) -> DisruptionBudget:
    selector, status = (item.spec or _Spec()).selector, item.status or _Status()
    requirements = None
    if selector is not None:
        labels = (Requirement(key, "In", (value,)) for key, value in (selector.match_labels or {}).items())
        requirements = (*labels, *to_requirements(selector.match_expressions))
    # The Eviction API refuses while a budget's status lags behind its spec.
    current = status.observed_generation is None or status.observed_generation >= item.metadata.generation
    allowed = status.disruptions_allowed if current else 0
    return DisruptionBudget(item.metadata.namespace or "default", item.metadata.name, requirements, allowed)


BUDGETS = Collection("/apis/policy/v1/poddisruptionbudgets", PodDisruptionBudget, _to_budget)

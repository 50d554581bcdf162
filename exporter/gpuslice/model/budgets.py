"""A PodDisruptionBudget."""

from dataclasses import dataclass

from gpuslice.model.pods import Requirement


@dataclass(frozen=True, slots=True)
class DisruptionBudget:
    namespace: str
    name: str
    selector: tuple[Requirement, ...] | None
    """None selects no pod, and an empty one selects all."""
    allowed: int

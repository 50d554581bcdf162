"""A PodDisruptionBudget."""

from dataclasses import dataclass

from gpuslice.model.selectors import Selector


@dataclass(frozen=True, slots=True)
class DisruptionBudget:
    namespace: str
    name: str
    selector: Selector
    allowed: int

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

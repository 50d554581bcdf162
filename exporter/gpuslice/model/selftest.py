"""What a self-test measured."""

from dataclasses import dataclass

from gpuslice.model.probe import Limits, Trace


@dataclass(frozen=True, slots=True)
class Phase:
    copies: int
    rounds: tuple[float, ...]
    """The seconds of each round of each copy of the load."""
    traces: tuple[Trace, ...]


@dataclass(frozen=True, slots=True)
class Recording:
    product: str
    driver_version: str
    limits: Limits
    alone: tuple[float, ...]
    """The load's rounds with the GPU to itself."""
    phases: tuple[Phase, ...]
    context_seconds: float
    context_bytes: int | None
    worker_bytes: int | None

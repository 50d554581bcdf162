"""Selectors over labels."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()


Selector = tuple[Requirement, ...] | None
"""A label selector. None selects nothing, and an empty one selects everything."""


@dataclass(frozen=True, slots=True)
class NodeTerm:
    """One alternative of a required node affinity. All of its requirements must hold."""

    expressions: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()

"""Free MIG devices of the wrong profile that would make the right one."""

import math
from dataclasses import dataclass

from gpuslice.analysis.labels import read_labels
from gpuslice.analysis.placement import Ask, Board
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Constraints
from gpuslice.model.resources import resource_mig_profile


@dataclass(frozen=True, slots=True)
class Recarving:
    node: str
    free_devices: dict[str, int]
    """By profile."""


def find_recarvings(board: Board, constraints: Constraints, ask: Ask) -> list[Recarving]:
    wanted = resource_mig_profile(ask.supply.resource)
    eligible = board.candidates(constraints, ask.supply).eligible
    if wanted is None or any(ask.supply.stocks[node.name].free for node in eligible):
        return []
    found: dict[str, tuple[dict[str, int], int, int]] = {}
    for resource, supply in board.supplies.items():
        profile = resource_mig_profile(resource)
        if profile is None or profile.name == wanted.name:
            continue
        for node in board.candidates(constraints, supply).with_free_units:
            if count := _free_devices(node, resource, supply.stocks[node.name].free):
                devices, slices, gb = found.get(node.name, ({}, 0, 0))
                devices[profile.name] = devices.get(profile.name, 0) + count
                found[node.name] = devices, slices + count * profile.compute_slices, gb + count * profile.memory_gb
    return [
        Recarving(node, devices)
        for node, (devices, slices, gb) in sorted(found.items())
        if slices >= ask.units * wanted.compute_slices and gb >= ask.units * wanted.memory_gb
    ]


def _free_devices(node: Node, resource: str, free_units: int) -> int:
    """The API server does not say which replicas are held, so each held one is taken to be on a device of its own."""
    replicas = read_labels(node.labels, resource).replicas or 1
    units = node.allocatable.get(resource, 0)
    return max(0, math.floor(units / replicas) - (units - free_units))

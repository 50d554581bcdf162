"""Free MIG devices of the wrong profile that would make the right one."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from gpuslice.analysis.labels import read_labels
from gpuslice.analysis.scheduling.placement import Board
from gpuslice.analysis.scheduling.supply import Ask
from gpuslice.model.nodes import Node
from gpuslice.model.pods import Constraints
from gpuslice.model.resources import find_mig_profile, resource_mig_profile


@dataclass(frozen=True, slots=True)
class Recarving:
    node: str
    free_devices: dict[str, int]
    """By profile."""


def find_recarvings(board: Board, constraints: Constraints, ask: Ask) -> list[Recarving]:
    wanted = ask.supply.profile or resource_mig_profile(ask.supply.resource)
    if wanted is None or any(
        ask.supply.stocks[node.name].free for node in board.candidates(constraints, ask.supply).eligible
    ):
        return []
    found = []
    for node, free in sorted((ask.supply.free_profiles or _free_profiles(board)).items()):
        others = {
            profile: count
            for name, count in free.items()
            if count and (profile := find_mig_profile(name)) and profile != wanted
        }
        slices = sum(profile.compute_slices * count for profile, count in others.items())
        gb = sum(profile.memory_gb * count for profile, count in others.items())
        enough = slices >= ask.units * wanted.compute_slices and gb >= ask.units * wanted.memory_gb
        if enough and board.accepts(constraints, board.nodes[node]):
            found.append(Recarving(node, {profile.name: count for profile, count in others.items()}))
    return found


def _free_profiles(board: Board) -> dict[str, Counter[str]]:
    free: dict[str, Counter[str]] = defaultdict(Counter)
    for resource, supply in board.supplies.items():
        if profile := resource_mig_profile(resource):
            for name, stock in supply.stocks.items():
                free[name][profile.name] += _free_devices(board.nodes[name], resource, stock.free)
    return free


def _free_devices(node: Node, resource: str, free_units: int) -> int:
    """The API server does not say which replicas are held, so each held one is taken to be on a device of its own."""
    replicas = read_labels(node.labels, resource).replicas or 1
    units = node.allocatable.get(resource, 0)
    return max(0, math.floor(units / replicas) - (units - free_units))

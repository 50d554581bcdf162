"""Keeps the imports of earlier releases working after their modules have moved."""

import importlib
import importlib.machinery
import sys
import types

FORWARDED = {
    "gpuslice.analysis.advice": "gpuslice.released.defrag",
    "gpuslice.analysis.contention": "gpuslice.analysis.probe.estimate",
    "gpuslice.analysis.eviction": "gpuslice.released.defrag",
    "gpuslice.analysis.guards": "gpuslice.analysis.probe.guards",
    "gpuslice.analysis.ids": "gpuslice.analysis.node.ids",
    "gpuslice.analysis.placement": "gpuslice.released.defrag",
}
"""Each released module that has moved, and the module that now has its names."""


class Forwarder:
    """An import hook that gives the new module under the old name. Nothing is imported until it is asked for."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self) if name in FORWARDED else None  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(FORWARDED[module.__name__])

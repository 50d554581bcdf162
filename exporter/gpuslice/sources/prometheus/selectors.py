"""Selecting our series, and reading their labels, however they were scraped."""

import json

from gpuslice.sources.prometheus.client import Labels

_RENAMED = ("node", "namespace", "pod", "resource")


def select(metric: str, **equal: str | None) -> str:
    matchers = (
        f"{label}={json.dumps(value, ensure_ascii=False)}" for label, value in equal.items() if value is not None
    )
    name = metric if metric.startswith("DCGM_") else f"gpuslice_{metric}"
    return f"{name}{{{','.join(matchers)}}}"


def highest(expression: str, labels: tuple[str, ...]) -> str:
    """Exporters overlap in a rollout. This merges most such series, and the reader merges the rest by `key_of`."""
    renamed = [f"exported_{label}" for label in labels if label in _RENAMED]
    return f"max by ({','.join([*labels, *renamed])}) ({expression})"


def key_of(series: Labels, labels: tuple[str, ...]) -> tuple[str, ...]:
    """Without honor_labels, Prometheus keeps ours as exported_*, and puts the exporter's own in their place."""
    return tuple(series.get(f"exported_{label}") or series.get(label, "") for label in labels)

"""How an alert is declared."""

from dataclasses import dataclass
from typing import Any

from alerts.source.promql import selector, unique

THRESHOLD = "__THRESHOLD__"
BRIDGE = "2m"
"""A series counts for this long after it goes, so that an exporter's restart neither resolves nor delays an alert."""


@dataclass(frozen=True)
class Alert:
    name: str
    severity: str
    expr: str
    duration: str
    summary: str
    description: str
    threshold_of: str = "a flag that is 0 or 1"
    threshold: float = 0


def recent(metric: str, by: str, *matchers: str, **options: Any) -> str:
    return unique(f"last_over_time({selector(metric, *matchers)}[{BRIDGE}])", by, **options)

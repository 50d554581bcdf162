"""How an alert is declared."""

from dataclasses import dataclass, field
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
    threshold_of: str = ""
    """What the threshold measures. It is empty where the expression is a flag, which leaves nothing to tune."""
    threshold: float = 0
    when: str = field(kw_only=True)
    """When it fires with the default threshold, in plain words, for the list of alerts."""


def recent(metric: str, by: str, *matchers: str, **options: Any) -> str:
    return unique(f"last_over_time({selector(metric, *matchers)}[{BRIDGE}])", by, **options)

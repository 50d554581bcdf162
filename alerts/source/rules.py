"""All rules, as a Prometheus rule file."""

from typing import Any

from alerts.source import exporters, fragmentation, health, sharing
from alerts.source.alert import THRESHOLD, Alert

RUNBOOK_BASE = "https://gpuslice.example/docs/runbooks"

_AREAS = {"fragmentation": fragmentation, "sharing": sharing, "health": health, "exporters": exporters}
ALERTS = {alert.name: alert for area in _AREAS.values() for alert in area.ALERTS}


def _rule(alert: Alert, threshold: str | None) -> dict[str, Any]:
    return {
        "alert": alert.name,
        "expr": alert.expr.replace(THRESHOLD, threshold or f"{alert.threshold:g}"),
        "for": alert.duration,
        "labels": {"severity": alert.severity},
        "annotations": {
            "summary": alert.summary,
            "description": alert.description,
            "runbook_url": f"{RUNBOOK_BASE}/{alert.name}.md",
        },
    }


def rule_file(threshold: str | None = None) -> dict[str, Any]:
    """The chart passes a placeholder as `threshold`, and fills it in for each alert."""
    groups = []
    for name, area in _AREAS.items():
        records = [{"record": record, "expr": expr} for record, expr in getattr(area, "RECORDS", {}).items()]
        alerts = [_rule(alert, threshold) for alert in area.ALERTS]
        groups.append({"name": f"gpuslice.{name}", "rules": records + alerts})
    return {"groups": groups}

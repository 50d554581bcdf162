"""For each alert: series on which it fires, near misses on which it does not, and what resolves it."""

from alerts.source.cases import exporters, fragmentation, health, sharing

CASES = [*fragmentation.CASES, *sharing.CASES, *health.CASES, *exporters.CASES]

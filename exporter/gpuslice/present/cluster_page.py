"""The cluster exporter's part of the page at /: who waits, and the pools."""

from collections.abc import Iterable, Sequence

from gpuslice.analysis.cluster import ClusterReport
from gpuslice.model.health import SourceStatus
from gpuslice.model.quantity import format_duration
from gpuslice.present.causes import detail
from gpuslice.present.page import Html, draw_sources, tag

_MOST_ROWS = 50


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("thead", tag("tr", (tag("th", title) for title in header))), tag("tbody", body))


def draw_cluster(report: ClusterReport | None, sources: Sequence[SourceStatus], now: float) -> Html:
    if report is None:
        return tag("section", tag("h2", "Cluster"), draw_sources(sources))
    waiting = [
        (
            str(blocker.pod.ref),
            f"{blocker.diagnosis.units} × {blocker.diagnosis.resource}",
            format_duration(now - blocker.pod.created) if blocker.pod.created else "",
            blocker.diagnosis.cause,
            detail(blocker.diagnosis),
        )
        for blocker in report.blockers[:_MOST_ROWS]
    ]
    pools = [
        (
            pool.name,
            pool.resource,
            *(f"{units:g}" for units in (pool.advertised, pool.held, pool.free, pool.unavailable)),
            f"{pool.fragmentation:.0%}",
        )
        for pool in report.pools
    ]
    shown = f" (the oldest {_MOST_ROWS} of {len(report.blockers)})" if len(report.blockers) > _MOST_ROWS else ""
    header = ("Pool", "Resource", "Advertised", "Held", "Free", "Unavailable", "Fragmentation")
    return tag(
        "div",
        tag(
            "section",
            tag("h2", f"Pending pods{shown}"),
            draw_sources(sources),
            _table(("Pod", "Asks for", "Waiting", "Cause", "Detail"), waiting)
            if waiting
            else tag("p", "Nobody waits."),
            id="pending",
        ),
        tag("section", tag("h2", "Pools"), _table(header, pools), id="pools"),
    )

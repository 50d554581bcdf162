"""The capacity review as tables, for a reader and for a spreadsheet."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuslice.model.quantity import format_bytes
from gpuslice.present.report import Row

_PARTS = ("held", "used", "idle", "unknown", "borrowed")
_NO_CHANGE = ("keep", "unknown")
_CSV_COLUMNS = (
    *("cluster", "namespace", "kind", "workload", "product", "running_pods"),
    *(f"{part}_gpu_hours" for part in _PARTS),
    *("cost", "used_cost", "idle_cost", "peak_memory_bytes"),
    *("action", "profile", "replicas", "memory_bytes", "saves_gpus", "reason"),
)
# A spreadsheet runs a cell that starts like a formula, and reads 0123, 1e5, 3-4, mar-1 or true as something else.
_NOT_TEXT = re.compile(
    r"\s*[-=+@]|[\t\r]|[\d\s.,:/e+%-]+$|(true|false)$|(\d+[-/. ]?)?"
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)"
    r"[-/. \d]*$",
    re.IGNORECASE,
)


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def as_csv(report: Row) -> str:
    """A row for each workload and product, from which a pivot table gives every other sum."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for workload in report["workloads"]:
        cells = ({**workload, **workload["advice"]}[column] for column in _CSV_COLUMNS)
        writer.writerow(f"'{cell}" if isinstance(cell, str) and _NOT_TEXT.match(cell) else cell for cell in cells)
    return text.getvalue()


def _figure(value: float | None, digits: int = 1) -> str | None:
    return None if value is None else f"{value:.{digits}f}"


def tables(report: Row) -> Iterator[Table]:
    products = report["products"]
    clusters = ["cluster"] if any(row["cluster"] for row in (*products, *report["pools"])) else []
    parts = [part for part in _PARTS if part != "borrowed" or any(row["borrowed_gpu_hours"] for row in products)]
    costs = ["cost", "idle_cost"] if any(row["price"] is not None for row in products) else []
    figures = [name.upper().replace("_", "-") for name in (*parts, *costs)]

    def amounts(row: Row) -> list[str | None]:
        return [*(_figure(row[f"{part}_gpu_hours"]) for part in parts), *(_figure(row[name], 2) for name in costs)]

    def table(title: str, header: Sequence[str], rows: Iterator[tuple[Row, Sequence[object]]]) -> Table:
        cells = [[*(row[name] for name in clusters), *own] for row, own in rows]
        return Table(title, [*map(str.upper, clusters), *header], cells)

    def products_of(row: Row) -> str | None:
        own = row["products"]
        return f"{len(own)} products, added" if own[1:] else own[0]["product"]

    def workload(row: Row) -> list[object]:
        peak, action = row["peak_memory_bytes"], row["advice"]["action"]
        memory = None if peak is None else format_bytes(peak).replace(" ", "")
        return [row["namespace"], row["workload"], row["product"], *amounts(row), memory, action]

    def pool(row: Row) -> list[object]:
        hours = (_figure(row[f"{part}_gpu_hours"]) for part in ("offered", "held", "used", "unmet"))
        return [row["pool"], row["resource"], *hours, row["advice"]["action"]]

    yield table(
        "GPU-hours by product",
        ["PRODUCT", "OFFERED", *figures],
        ((row, [row["product"], _figure(row["offered_gpu_hours"]), *amounts(row)]) for row in products),
    )
    yield table(
        "GPU-hours by namespace",
        ["NAMESPACE", *figures, "OF"],
        ((row, [row["namespace"], *amounts(row), products_of(row)]) for row in report["namespaces"]),
    )
    yield table(
        "GPU-hours by workload",
        ["NAMESPACE", "WORKLOAD", "PRODUCT", *figures, "PEAK-MEMORY", "ADVICE"],
        ((row, workload(row)) for row in report["workloads"]),
    )
    yield table(
        "GPU-hours by pool; UNMET is what pods waited for",
        ["POOL", "RESOURCE", "OFFERED", "HELD", "USED", "UNMET", "ADVICE"],
        ((row, pool(row)) for row in report["pools"]),
    )
    yield table(
        "What waited, and why",
        ["RESOURCE", "CAUSE", "UNIT-HOURS", "PEAK-UNITS"],
        (
            (row, [row["resource"], row["cause"], _figure(row["pending_unit_hours"]), row["peak_pending_units"]])
            for row in report["waiting"]
        ),
    )


def advice_lines(report: Row) -> Iterator[str]:
    """The pools' advice, then the workloads' by what it frees."""

    def changes(rows: list[Row]) -> list[Row]:
        return [row for row in rows if row["advice"]["action"] not in _NO_CHANGE]

    def entry(row: Row, name: str) -> Iterator[str]:
        advice, cluster = row["advice"], f" in {row['cluster']}" if row["cluster"] else ""
        saves = round(advice["saves_gpus"], 2)
        effect = f", frees {saves:g}" if saves > 0 else f", takes {-saves:g} more" if saves else ""
        yield f"  {name}{cluster}: {advice['action']}{effect}"
        yield f"    {advice['reason']}"

    pools = changes(report["pools"])
    workloads = sorted(changes(report["workloads"]), key=lambda row: -row["advice"]["saves_gpus"])
    if not pools and not workloads:
        yield "There is no advice to change anything. `-o json` gives the reason for each workload and pool."
        return
    yield "Advice, with the GPUs that it frees or takes"
    for row in pools:
        yield from entry(row, f"Pool {row['pool']} ({row['resource']})")
    freed: dict[str, float] = defaultdict(float)
    for row in workloads:
        yield from entry(row, f"{row['namespace']}/{row['workload']} on {row['product'] or 'an unknown product'}")
        freed[row["product"] or "an unknown product"] += row["advice"]["saves_gpus"]
    if freed:
        amounts = ", ".join(f"{round(gpus, 1):g} × {product}" for product, gpus in freed.items())
        yield f"The workloads' advice frees {amounts}. Parts of cards are freed only as other pods fill them."

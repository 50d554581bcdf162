"""Every dashboard over 30 days of a small fleet in a real Prometheus, scaled up to 1,000 nodes and 8,000 pods.

The series are the real exporters', on simulated nodes with a pod on each of eight cards, replaced each day. Fleet
is asked with its rows open and with no records, so its figures are those of the raw history; see also benchmarks.fleet.

python -m benchmarks.dashboards [--nodes 5] [--interval 60]
"""

import argparse
import re
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.measure import seconds
from gpuslice.demo.blueprint import H100, Machine, Running
from gpuslice.demo.fleet import Fleet
from gpuslice.demo.machine import SimulatedMachine
from gpuslice.server.demo import DemoExporter
from tests.support.dashboards import BOARDS, interpolate, label_variables, panels_of, variable_queries
from tests.support.history import write_history
from tests.support.monitoring import Prometheus, make_blocks, samples_of

FULL_NODES = 1000
DAY = 86400
BLOCK = 54 * 3600
STEP = 7200
"""What Grafana makes of 30 days and the panels' 300 points."""


def scrapes(nodes, now):
    fleet = Fleet(1, now, troubled=False)
    plans = (
        Machine(f"n{node}", H100, 8, tuple(Running(f"team-{card}", f"w{node}", (card,), 40, 0.5) for card in range(8)))
        for node in range(nodes)
    )
    fleet.machines = [SimulatedMachine(plan, 1) for plan in plans]
    demo = DemoExporter(fleet)
    return [samples_of(demo.render_at(now + 60 * minute).metrics.decode()) for minute in range(97)]


def read_over_time(boards):
    found = set()
    for board in boards:
        targets = [target for panel in panels_of(board) for target in panel["targets"]]
        queries = [target["expr"] for target in targets if target["range"] or "$__range" in target["expr"]]
        found.update(re.findall(r"gpuslice_\w+", " ".join([*queries, str(board["templating"])])))
    return found


def write_blocks(folder, nodes, interval, end, boards):
    """What no query reads over time is written for the last hour only."""
    history = scrapes(nodes, end)
    fleet_wide = read_over_time(board for name, board in boards if name != "node") | {"gpuslice_device_info"}
    one_node = read_over_time(board for name, board in boards if name == "node")

    def lines(times):
        for series in history[0]:
            name = series.partition("{")[0]
            is_long = name in fleet_wide or (name in one_node and 'node="n0"' in series)
            values = [scrape.get(series, 0) for scrape in history]
            daily = {
                day: re.sub(r'(pod(_name)?="[^"]+)', rf"\1-{day}", series)
                for day in range(times[0] // DAY, times[-1] // DAY + 1)
            }
            own = times if is_long else range(max(times[0], end - 3600), times[-1] + 1, interval)
            yield "".join(f"{daily[at // DAY]} {values[at // interval % len(values)]} {at}\n" for at in own)

    start = end - 30 * DAY
    for block in range(start - start % BLOCK, end + 1, BLOCK):
        write_history(folder, lines(range(max(start, block), min(end + 1, block + BLOCK), interval)))
        make_blocks(folder)


def measure(server, board, end):
    """The most samples held, and the seconds, of each query."""
    chosen = {
        "__range": "30d",
        "__interval": f"{STEP}s",
        "__interval_ms": str(STEP * 1000),
        "__rate_interval": f"{STEP + 60}s",
    }
    chosen |= {"node": "n0"} | ({"namespace": "team-0", "pod": "w0-.*"} if board["uid"].endswith("workload") else {})
    for name, (series, label) in label_variables(board).items():
        ask = partial(server.label_values, interpolate(series, **chosen), label, start=end - 30 * DAY, end=end)
        yield f"${name}", 0, min(seconds(ask) for _ in range(3))
    queries = [(f"${name}", query, False) for name, query in variable_queries(board).items()]
    queries += [
        (panel["title"], target["expr"], target["range"]) for panel in panels_of(board) for target in panel["targets"]
    ]
    for title, query, is_range in queries:
        when = {"start": end - 30 * DAY, "end": end, "step": STEP} if is_range else {"time": end}
        runs = [
            server.call(
                "query_range" if is_range else "query", query=interpolate(query, **chosen), stats="all", **when
            )["stats"]
            for _ in range(3)
        ]
        yield title, runs[0]["samples"]["peakSamples"], min(run["timings"]["evalTotalTime"] for run in runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5)
    parser.add_argument("--interval", type=int, default=60)
    arguments = parser.parse_args()
    end, scale = int(time.time()) // STEP * STEP, FULL_NODES / arguments.nodes
    with tempfile.TemporaryDirectory() as scratch:
        write_blocks(Path(scratch), arguments.nodes, arguments.interval, end, BOARDS.items())
        with Prometheus(Path(scratch)) as server:
            print(f"{arguments.nodes} nodes, {8 * arguments.nodes} pods; in brackets, {scale:g} times that")
            for name, board in BOARDS.items():
                found = list(measure(server, board, end))
                largest, slowest = (max(found, key=lambda query, part=part: query[part]) for part in (1, 2))
                total = sum(took for *_, took in found)
                print(
                    f"{name:14} most samples {largest[1]} ({largest[1] * scale / 1e6:.1f} million), {largest[0]}; "
                    f"slowest {slowest[2]:.3f} s ({slowest[2] * scale:.0f} s), {slowest[0]}; "
                    f"all {total:.2f} s ({total * scale:.0f} s)"
                )


if __name__ == "__main__":
    main()

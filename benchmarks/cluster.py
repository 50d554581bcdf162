"""The commands and the cluster exporter on a real API server and scheduler, beside their references.

python -m benchmarks.cluster [TRACE_FOLDER]
"""

import itertools
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import workload
from benchmarks.measure import fetch, in_words, lag, mebibytes, seconds
from tests.support.control_plane import ControlPlane
from tests.support.exporters import GPUSLICE, Exporter, report
from tests.support.objects import GPU, pod
from tests.support.programs import need
from tests.support.waiting import eventually

_ROUNDS = 9
_NUMBERS = itertools.count()
COMMANDS = {"usage": ["usage"], "why": ["why"], "defrag": ["defrag", "default/eight", "--move-across-products"]}


def medians(runs):
    """Each round has another order, so that no command always follows the same one."""
    order = random.Random(0)
    rounds = [{name: runs[name]() for name in order.sample(list(runs), len(runs))} for _ in range(_ROUNDS)]
    return {name: median(each[name] for each in rounds) for name in runs}


def timed(plane, *command):
    return seconds(lambda: subprocess.run(command, env=plane.environment, stdout=subprocess.DEVNULL, check=True))


def timers(plane, *names):
    return {name: partial(timed, plane, *GPUSLICE, *COMMANDS[name]) for name in names}


def load(plane, nodes, pods):
    with ThreadPoolExecutor(4) as pool:
        for items in (nodes, pods):
            list(pool.map(lambda item: bool(plane.create(item)), items))

    def settled():
        unbound = plane.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName=")["items"]
        return all(each["status"].get("conditions") for each in unbound) and [len(unbound)]

    [pending] = eventually(settled, 900, every=3)
    plane.verdict(plane.create(pod("eight", 8)))
    size = len(plane.send("GET", f"{plane.url}/api/v1/pods").data)
    print(f"{len(nodes)} nodes, {len(pods)} pods of {size / len(pods) / 1000:.1f} KB, {pending} of them pending")
    time.sleep(10)


def commands(plane):
    def raw():
        return seconds(lambda: [plane.send("GET", f"{plane.url}/api/v1/{kind}").data for kind in ("nodes", "pods")])

    runs = {
        "raw list": raw,
        "kubectl": lambda: timed(plane, need("kubectl"), "get", "nodes,pods", "-A", "-o", "json"),
        **timers(plane, *COMMANDS),
    }
    took = medians(runs)
    for name, own in took.items():
        ratios = f"{took['kubectl'] / own:.1f}× faster than kubectl, {own / took['raw list']:.1f}× the raw list"
        print(f"{name}: {own:.2f} s, {ratios}")
    print(f"defrag: {_defrag_line(plane, took)}")


def _defrag_line(plane, took):
    plan = report(*COMMANDS["defrag"], env=plane.environment)
    return f"{took['defrag'] - took['usage']:+.2f} s on usage; {plan['summary']} Conclusive: {plan['conclusive']}"


def churn(plane, stop):
    """A hundred changes a second that each alter the result: pods are bound, and deleted."""
    start, node = time.monotonic(), plane.call("GET", "/api/v1/nodes?limit=1")["items"][0]["metadata"]["name"]

    def come_and_go():
        plane.delete(plane.create(pod(f"churn-{next(_NUMBERS)}", 0, node, cpu="1m")))

    with ThreadPoolExecutor(4) as pool:
        for number in itertools.count():
            if stop.wait(max(0, start + number / 50 - time.monotonic())):
                break
            pool.submit(come_and_go)
    return 2 * number / (time.monotonic() - start)


def exporter(plane, program=GPUSLICE):
    cluster = Exporter(["cluster"], plane.folder / f"cluster-{next(_NUMBERS)}.log", plane.environment, program).ready()
    dice = random.Random(2)

    def lags():
        found = []
        for name in (f"marker-{number}" for number in itertools.islice(_NUMBERS, 15)):
            marker = pod(name, schedulingGates=[{"name": "benchmark"}])
            found.append(lag(cluster, lambda marker=marker: plane.create(marker), f'pod="{name}"'))
            plane.delete(marker)
            time.sleep(dice.uniform(0.4, 1))
        return found

    scrapes = [seconds(lambda: fetch(cluster)) for _ in range(3000)]
    series, quiet = len(cluster.scrape()), lags()
    with ThreadPoolExecutor(1) as pool:
        stop = threading.Event()
        rate, busy = pool.submit(churn, plane, stop), lags()
        stop.set()
    figures = {
        "scrape (ms)": median(scrapes) * 1000,
        "series": series,
        "median lag (s)": median(quiet),
        "worst lag (s)": max(quiet),
        "changes a second": rate.result(),
        "median lag under those (s)": median(busy),
        "worst lag under those (s)": max(busy),
        "peak (MiB)": mebibytes(cluster.process.pid),
    }
    cluster.stop()
    return figures


def scheduler(plane):
    return {
        "/metrics/resources (ms)": median(seconds(plane.scheduler_metrics) for _ in range(9)) * 1000,
        "peak (MiB)": mebibytes(plane.daemons["kube-scheduler"].process.pid),
    }


def make_room(plane):
    """A full cluster has no plan. This frees a unit here and there, so that there is a search."""
    plane.daemons["kube-scheduler"].stop()
    bound = [each for each in plane.pods() if each["spec"].get("nodeName")]
    for each in bound[::10]:
        if each["spec"]["containers"][0]["resources"]["limits"].get(GPU) == "1":
            plane.delete(each)


def defrag_with_room(plane):
    make_room(plane)
    took = medians(timers(plane, "usage", "defrag"))
    print(f"with room: {_defrag_line(plane, took)}")


@contextmanager
def loaded(trace=None):
    with tempfile.TemporaryDirectory() as scratch, ControlPlane(Path(scratch), controllers=False) as plane:
        load(plane, *(workload.from_trace(trace) if trace else workload.generated()))
        yield plane


def main():
    with loaded(*sys.argv[1:]) as plane:
        commands(plane)
        print(f"the exporter: {in_words(exporter(plane))}")
        print(f"kube-scheduler: {in_words(scheduler(plane))}")
        defrag_with_room(plane)


if __name__ == "__main__":
    main()

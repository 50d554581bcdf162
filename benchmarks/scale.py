"""The cluster exporter at up to 5,000 nodes and 150,000 pods.

A real API server needs a larger machine for that many, so this records one node and one pod from a real one, and
replays seeded variations of them.

python -m benchmarks.scale [stuck]
"""

import copy
import itertools
import json
import queue
import random
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from urllib.parse import parse_qs, urlsplit

from benchmarks.measure import cpu_seconds, in_words, lag, mebibytes, seconds
from benchmarks.workload import padded_pod, seeded_node
from tests.support.control_plane import ControlPlane
from tests.support.exporters import GPUSLICE, Exporter, run
from tests.support.jobs import KUEUE, event, workload
from tests.support.objects import GPU, owned_by
from tests.support.rules import HOST, ZONE, affinity, spread, term
from tests.support.stuck import bound, waiting
from tests.support.waiting import eventually

PODS_A_NODE = 30
_STUCK = 2000

RUNS = [(1250, False), (5000, False), (500, True), (5000, True), (1000, True, f"--pool-label={HOST}")]


class Recording:
    """Five pods a node have a GPU, one in a hundred waits, and ten replicas share each owner. There are 500 sizes."""

    def __init__(self, node, pod, node_count, *, varied=False, stuck=0):
        """If `varied`, each GPU pod has its own size, one pod in 60 waits, and a tenth of the GPU pods have a rule.

        A job for every five nodes then also waits in a queue. `stuck` more GPU pods crash, or cannot start by an event.
        """
        self._node, self.node_count, self.varied = node, node_count, varied
        self.stuck, pod = stuck, copy.deepcopy(pod)
        pod["metadata"] |= {"name": "@name@", "uid": "@name@", "resourceVersion": "1"}
        pod["metadata"]["ownerReferences"][0]["name"] = "@owner@"
        pod["spec"] |= {"nodeName": "@node@", "schedulingGates": "@gates@"}
        pod["metadata"]["labels"] = {"app": "@owner@"}
        pod["spec"] |= {"affinity": "@apart@", "topologySpreadConstraints": "@spread@"}
        amounts = {"cpu": "@cpu@", "memory": "@memory@", GPU: "@gpus@"}
        pod["spec"]["containers"][0]["resources"] = {"limits": amounts, "requests": amounts}
        self._pod = json.dumps(pod, separators=(",", ":")).replace("%", "%%")
        for field in ("name", "owner", "node", "cpu", "memory", "gpus"):
            self._pod = self._pod.replace(f"@{field}@", f"%({field})s")
        for field in ("gates", "apart", "spread"):
            self._pod = self._pod.replace(f'"@{field}@"', f"%({field})s")
        self.events = queue.Queue()

    def node(self, number):
        fresh = seeded_node(random.Random(number), number)
        fresh["metadata"]["labels"][ZONE] = f"z{number % 3}"
        return json.dumps(
            {**self._node, "metadata": {**self._node["metadata"], **fresh["metadata"]}, "status": fresh["status"]}
        )

    def pod(self, number, name=None, gated=False):
        owner = number // 10
        size, app = owner * 7919 % 500, f"workload-{owner:05}-7c9f8d6b5"
        waits = gated or owner % (60 if self.varied else 100) == 59
        gpus = 1 + size % 8 if waits else int(size % 6 == 0)
        differs = self.varied and gpus
        rule = owner // 60 % 20 if differs else None
        return self._pod % {
            "name": name or f"{app}-{number:06}",
            "owner": app,
            "node": "" if waits else f"node-{number * 7 % self.node_count:04}",
            "cpu": f"{100 + (number % 997 if differs else size % 25 * 40)}m",
            "memory": f"{262_144 + 16 * number}Ki" if differs else f"{256 + size // 25 * 128}Mi",
            "gpus": gpus,
            "gates": '[{"name":"benchmark"}]' if gated else "null",
            "apart": json.dumps(affinity(apart=[term(HOST, app)])) if rule == 0 else "null",
            "spread": json.dumps([spread(ZONE, app)]) if rule == 1 else "null",
        }

    def listed_pod(self, number):
        if (extra := number - PODS_A_NODE * self.node_count) < 0:
            return self.pod(number)
        state = (
            waiting("CrashLoopBackOff", f"back-off for stuck-{extra}") if extra % 2 else waiting("ContainerCreating")
        )
        owner = owned_by("Job", f"stuck-{extra // 2}")
        return json.dumps(bound(f"stuck-{extra}", 30, state, on=f"node-{extra % self.node_count:04}", metadata=owner))

    def event(self, number):
        return json.dumps(event(f"stuck-{number}", "kubelet", "FailedMount", f"no volume for stuck-{number}"))

    def job(self, number):
        return json.dumps(workload(f"queued-{number}", 4, 1 + number % 8, cpu=f"{1000 + number}m"))

    def emit(self, kind, pod):
        self.events.put(f'{{"type":"{kind}","object":{pod}}}\n'.encode())


def serve(recording):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            query, kind = parse_qs(url.query), url.path.rpartition("/")[2]
            self.send_response(200)
            self.end_headers()
            while "watch" in query:
                if kind != "pods":
                    threading.Event().wait()
                self.wfile.write(recording.events.get())
            if kind == "apis":
                self.wfile.write(
                    json.dumps({"groups": [{"name": KUEUE, "versions": [{"version": "v1beta2"}]}]}).encode()
                )
                return
            counts = {
                "nodes": recording.node_count,
                "pods": PODS_A_NODE * recording.node_count + recording.stuck,
                "workloads": recording.varied * recording.node_count // 5,
                "events": recording.stuck,
            }
            makers = {"pods": recording.listed_pod, "workloads": recording.job, "events": recording.event}
            total = counts.get(kind, 0)
            start = int(query.get("continue", [0])[0])
            end = min(total, start + int(query["limit"][0]))
            items = ",".join(map(makers.get(kind, recording.node), range(start, end)))
            metadata = json.dumps({"resourceVersion": "1", "continue": str(end) if end < total else ""})
            self.wfile.write(f'{{"metadata":{metadata},"items":[{items}]}}'.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket.listen(128)  # All watches connect at once, and one that is turned away waits a second.
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def measure(plane, recording, *flags, program=GPUSLICE):
    server, stop = serve(recording), threading.Event()
    kubeconfig = plane.write_kubeconfig("replay", f"http://127.0.0.1:{server.server_port}", token="none")
    started = time.monotonic()
    arguments = ["cluster", "--kubeconfig", kubeconfig, "--api-silence=1h", *flags]
    exporter = Exporter(arguments, plane.folder / f"{server.server_port}.log", command=program)
    eventually(lambda: exporter.get("/readyz").status == 200, 600, every=0.05)
    ready, spent = time.monotonic() - started, cpu_seconds(exporter.process.pid)

    def churn():
        dice, start = random.Random(1), time.monotonic()
        for turn in itertools.count():
            if stop.wait(max(0, start + turn / 50 - time.monotonic())):
                return
            number = dice.randrange(PODS_A_NODE * recording.node_count)
            recording.emit("DELETED", recording.pod(number))
            recording.emit("ADDED", recording.pod(number, f"again-{turn}"))

    threading.Thread(target=churn).start()
    lags, dice = [], random.Random(2)
    for name in (f"marker-{number}" for number in range(41)):
        marker = recording.pod(0, name, gated=True)
        lags.append(lag(exporter, lambda marker=marker: recording.emit("ADDED", marker), f'pod="{name}"'))
        recording.emit("DELETED", marker)  # Only the oldest pods of a cause are named.
        time.sleep(dice.uniform(0.1, 1.1))  # After a fixed pause, each would meet the same point of a round.
    peak = mebibytes(exporter.process.pid)
    found = json.loads(exporter.get("/api/v1/why").data)
    assert len(found.get("stuck", ())) == recording.stuck
    first = found["pods"][0]

    def ask(times, *question):
        arguments = [*question, "--server", exporter.url]
        return median(seconds(lambda: run(*arguments, command=program)) for _ in range(times))

    figures = {
        "ready (s)": ready,
        "CPU until ready (s)": spent,
        "peak (MiB)": peak,
        "series": len(exporter.scrape()),
        "median lag (s)": median(lags),
        "worst lag (s)": max(lags),
        "why --server for one pod (s)": ask(9, "why", f"{first['namespace']}/{first['pod']}"),
        "why --server (s)": ask(9, "why"),
        "usage --server (s)": ask(1, "usage", "--by", "pool"),
        "peak after those (MiB)": mebibytes(exporter.process.pid),
    }
    stop.set()
    exporter.stop()
    server.shutdown()
    return figures


@contextmanager
def recorded():
    """A control plane that has been stopped, for its folder, and the node and pod that it stored."""
    with tempfile.TemporaryDirectory() as scratch:
        with ControlPlane(Path(scratch), scheduler=False, controllers=False) as plane:
            stored = [
                plane.create(each) for each in (seeded_node(random.Random(0), 0), padded_pod("pod", 1, 1, 1, "n"))
            ]
        yield plane, stored


def title(node_count, varied, *flags):
    return " ".join([f"{node_count} {'varied' if varied else 'tidy'} nodes", *flags])


def main():
    with recorded() as (plane, stored):
        for node_count, varied, *flags in [] if "stuck" in sys.argv else RUNS:
            figures = measure(plane, Recording(*stored, node_count, varied=varied), *flags)
            print(f"{title(node_count, varied, *flags)}: {in_words(figures)}", flush=True)
        figures = measure(plane, Recording(*stored, 5000, varied=True, stuck=_STUCK))
        print(f"{title(5000, True)} and {_STUCK} stuck pods: {in_words(figures)}")


if __name__ == "__main__":
    main()

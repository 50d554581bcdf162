"""What each exporter asks of a quiet API server, by that server's audit log.

python -m benchmarks.api_load
"""

import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support.control_plane import ControlPlane
from tests.support.exporters import Exporter
from tests.support.objects import node

_WINDOW = 900
"""Seconds. A watch lasts up to ten minutes."""

_POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}


def requests(folder):
    """So far, by exporter and verb."""
    events = map(json.loads, (folder / "audit.log").read_text().splitlines())
    return Counter(
        (event["user"]["username"].rpartition(":")[2], event["verb"])
        for event in events
        if event["stage"] == "RequestReceived" and event.get("userAgent", "").startswith("gpuslice/")
    )


def measure(plane, folder):
    plane.create(node("gpu-0", 8))
    flags = {"node": ["--node-name=gpu-0", "--disable=kubelet", "--disable=nvml", "--disable=cuda"], "cluster": []}
    exporters = []
    for name, own in flags.items():
        kubeconfig = plane.write_kubeconfig(name, token=plane.account(name, "*/*"))
        exporters.append(Exporter([name, "--kubeconfig", kubeconfig, *own], folder / f"{name}.log").ready())
    time.sleep(5)
    at_start = requests(folder)
    time.sleep(_WINDOW)
    later = requests(folder) - at_start
    for name, exporter in zip(flags, exporters, strict=True):
        first = {verb: count for (whose, verb), count in at_start.items() if whose == name}
        hourly = {verb: count * 3600 // _WINDOW for (whose, verb), count in later.items() if whose == name}
        print(f"{name}: at the start {first}; then an hour {hourly}")
        exporter.stop()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "policy.json").write_text(json.dumps(_POLICY))
        audit = ["--audit-policy-file=policy.json", "--audit-log-path=audit.log"]
        with ControlPlane(folder, scheduler=False, controllers=False, apiserver_flags=audit) as plane:
            measure(plane, folder)


if __name__ == "__main__":
    main()

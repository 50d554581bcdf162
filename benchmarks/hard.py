"""The commands on saved clusters in which the pods differ: CPU time and peak memory, beside those of `usage`.

python -m benchmarks.hard [SCENARIO | growth | formats | TRACE_FOLDER ...]
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

import yaml

from benchmarks import workload
from benchmarks.hard_clusters import OWN_SELECTORS, SCENARIOS
from tests.support.exporters import GPUSLICE, environment
from tests.support.objects import listing

NODES, PENDING, PENDING_WITH_SELECTORS = 1000, 2000, 50
_ROUNDS = 3

# A child's peak memory includes its parent's at the fork, so a small process starts the command and reports on it.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
"""


def measure_once(program, path, *command):
    """The CPU seconds, the peak MiB and the output."""
    arguments = [sys.executable, "-c", _METER, *program, *command, "--from-file", path, "-o", "json"]
    done = subprocess.run(arguments, env=environment(), capture_output=True, check=True)
    return *map(float, done.stderr.split()), done.stdout


def measure(path, *command):
    """The median CPU seconds and peak MiB, and the answer."""
    seconds, peaks, outputs = zip(*(measure_once(GPUSLICE, path, *command) for _ in range(_ROUNDS)), strict=True)
    return median(seconds), median(peaks), json.loads(outputs[0])


def save(path, name, nodes=NODES):
    pending = (PENDING_WITH_SELECTORS if name in OWN_SELECTORS else PENDING) * nodes // NODES
    path.write_text(json.dumps(listing(*SCENARIOS[name][0](nodes, pending))))


def save_trace(path, folder):
    path.write_text(json.dumps(listing(*workload.fractions_from_trace(folder))))


def large_dumps():
    nodes, pods = workload.generated(pod_count=17_000)
    items = json.loads(json.dumps(listing(*nodes, *pods)))  # Shared values would become YAML aliases.
    return {"JSON": json.dumps(items), "YAML": yaml.dump(items, Dumper=yaml.CSafeDumper)}


def scenario(path, name):
    save(path, name)
    usage, _, _ = measure(path, "usage")
    why, peak, answer = measure(path, "why")
    causes = {each["cause"] for each in answer["pods"]}
    assert causes == set(SCENARIOS[name][1:]) - {None}, causes
    assert not any("could not be worked out" in each["detail"] for each in (*answer["pods"], *answer["jobs"]))
    line = f"{name}: usage {usage:.2f} s, why {why:.2f} s ({why / usage:.1f}×, {peak:.0f} MiB)"
    if name in ("vpa", "pdbs"):
        defrag, _, plan = measure(path, "defrag", "default/big")
        assert len(plan["moves"]) == 1 and plan["conclusive"], plan
        line += f", defrag {defrag:.2f} s ({defrag / usage:.1f}×)"
    if name == "large-gang":
        defrag, _, plan = measure(path, "defrag", "default/train-0")
        assert len(plan["moves"]) == len(answer["pods"]) and plan["conclusive"], plan
        line += f", defrag {defrag:.2f} s ({defrag / usage:.1f}×)"
    print(line, flush=True)


def trace(path, folder):
    save_trace(path, folder)
    usage, _, _ = measure(path, "usage")
    why, _, answer = measure(path, "why")
    causes = Counter(each["cause"] for each in answer["pods"])
    print(f"the trace as HAMi fractions: usage {usage:.2f} s, why {why:.2f} s ({why / usage:.1f}×); {dict(causes)}")


def growth(path):
    for name in ("shapes", "rules", "dra", "numa", "two-containers", "in-a-zone", "one-to-a-node", "large-gang"):
        command, took = ("defrag", "default/train-0") if name == "large-gang" else ("why",), []
        for nodes in (500, 5000):
            save(path, name, nodes)
            took.append(measure(path, *command)[0])
        print(f"{name}: {command[0]} {took[0]:.2f} s at 500 nodes, {took[1]:.2f} s at 5,000 ({took[1] / took[0]:.1f}×)")


def formats(path):
    peaks = []
    for name, text in large_dumps().items():
        path.write_text(text)
        seconds, peak, _ = measure(path, "usage")
        peaks.append(peak)
        print(f"{name} of {len(text) / 2**20:.0f} MiB: usage {seconds:.1f} s, {peak:.0f} MiB ({peak / peaks[0]:.2f}×)")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        path, others = Path(scratch) / "dump", {"growth": growth, "formats": formats}
        for name in sys.argv[1:] or [*SCENARIOS, *others]:
            if name in others:
                others[name](path)
            elif Path(name).is_dir() and name not in SCENARIOS:
                trace(path, name)
            else:
                scenario(path, name)


if __name__ == "__main__":
    main()

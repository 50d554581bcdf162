"""The nodes and pods of a benchmark: Alibaba's cluster-trace-gpu-v2023, or a seeded cluster of the same kind."""

import csv
import random
from pathlib import Path

from tests.support.objects import GPU, node, owned_by, pod


def _node(name, millicores, mebibytes, gpus, model):
    labels = {f"{GPU}.product": model, **{f"feature.node.kubernetes.io/cpu-cpuid.F{n}": "true" for n in range(40)}}
    return node(name, gpus, cpu=f"{millicores}m", memory=f"{mebibytes}Mi", labels=labels)


def padded_pod(name, millicores, mebibytes, gpus, on=""):
    """About 6 KB as the API server returns it, in many small fields as in a real pod."""
    made = pod(
        name, gpus, on, cpu=f"{millicores}m", memory=f"{mebibytes}Mi", metadata=owned_by("ReplicaSet", name[:-1])
    )
    made["spec"]["containers"][0]["env"] = [
        {"name": f"SETTING_{n:02}", "value": f"value-{n}-" + "x" * 48} for n in range(26)
    ]
    return made


def from_trace(folder):
    def rows(name):
        with (Path(folder) / name).open() as file:
            return list(csv.DictReader(file))

    nodes = [
        _node(r["sn"], r["cpu_milli"], r["memory_mib"], r["gpu"], r["model"])
        for r in rows("openb_node_list_gpu_node.csv")
    ]
    pods = [
        padded_pod(r["name"], r["cpu_milli"], r["memory_mib"], int(r["num_gpu"]))
        for r in rows("openb_pod_list_default.csv")
    ]
    return nodes, pods


def seeded_node(dice, number):
    gpus = dice.choice([2, 4, 8, 8])
    return _node(f"node-{number:04}", 12_000 * gpus, 65_536 * gpus, gpus, dice.choice(["A10", "A100", "H100", "T4"]))


def generated(node_count=1213, pod_count=8152):
    dice = random.Random(1)
    shapes = [(dice.randint(2, 12) * 1000, dice.randint(4, 48) * 1024, dice.choice([0, *[1] * 9])) for _ in range(100)]
    nodes = [seeded_node(dice, number) for number in range(node_count)]
    return nodes, [padded_pod(f"pod-{number:05}", *dice.choice(shapes)) for number in range(pod_count)]

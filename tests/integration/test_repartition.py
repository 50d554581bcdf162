"""`defrag`'s MIG layout, advertised by the node and put to the real scheduler."""

from collections import Counter

import yaml

from tests.support.exporters import report
from tests.support.objects import GPU, node, pod
from tests.support.workloads import arrange, await_scheduler

PREFIX = "nvidia.com/mig-"


def test_the_waiting_pods_and_the_stopped_ones_all_run_in_the_new_layout(cluster):
    before = {f"{PREFIX}1g.10gb": 12, f"{PREFIX}2g.20gb": 1}
    machine = node("a", resources=before, labels={f"{GPU}.product": "NVIDIA-H100-80GB-HBM3", f"{GPU}.count": "2"})
    held = {f"held-{number}": PREFIX + profile for number, profile in enumerate(("1g.10gb",) * 4 + ("2g.20gb",))}
    arrange(cluster, machine, *(pod(name, on="a", resource=resource) for name, resource in held.items()))
    waiting = [
        cluster.create(pod(name, resource=PREFIX + profile))
        for name, profile in (("waiting", "3g.40gb"), ("other", "4g.40gb"))
    ]
    assert [cluster.verdict(each) for each in waiting] == [None, None]

    repartition = report("defrag", "default/waiting", env=cluster.environment)["repartition"]
    assert {each["pod"] for each in repartition["stops"]} == held.keys()
    entries = yaml.safe_load(repartition["config"])["mig-configs"][repartition["label"].partition("=")[2]]
    devices = sum((Counter(entry["mig-devices"]) for entry in entries), Counter())

    # This stands in for the MIG manager and the device plugin.
    for name in held:
        cluster.delete(pod(name))
    after = dict.fromkeys(before, "0") | {PREFIX + profile: str(count) for profile, count in devices.items()}
    cluster.patch(machine, {"status": {"capacity": after, "allocatable": after}}, "/status")
    await_scheduler(cluster, machine)
    again = [cluster.create(pod(f"{name}-again", resource=resource)) for name, resource in held.items()]
    assert {cluster.await_binding(each) for each in (*waiting, *again)} == {"a"}

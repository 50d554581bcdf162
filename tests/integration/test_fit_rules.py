"""`fit` for pods with affinity, anti-affinity, spread, host ports and volumes, judged by the real scheduler."""

import json
import random
import re
from collections import Counter

import pytest

from tests.support.in_process import answer
from tests.support.objects import node, pod
from tests.support.rules import (
    HOST,
    RACK,
    ZONE,
    affinity,
    disk,
    labelled,
    mounts,
    namespace,
    priority_class,
    spread,
    storage_class,
    term,
    volume,
    volume_claim,
    with_port,
)
from tests.support.waiting import eventually
from tests.support.workloads import await_scheduler, await_volumes, fill, provisioner, remove_copies

SEEDS, SHAPES = 8, 16
TAINT = {"key": "team", "value": "x", "effect": "NoSchedule"}


@pytest.fixture(scope="module", autouse=True)
def _namespaces(control_plane):
    control_plane.ensure(namespace("red", team="red"), namespace("blue", team="blue"), priority_class("urgent", 100))


def random_node(dice, name):
    zone = dice.choice(["x", "x", "y", "y", "z", "z", None])
    labels = {ZONE: zone, RACK: dice.choice(["r1", "r2", "r3"])}
    return node(
        name,
        dice.choice([2, 4, 4, 8]),
        labels={key: value for key, value in labels.items() if value},
        taints=[TAINT] if dice.random() < 0.12 else [],
        unschedulable=dice.random() < 0.08,
    )


def random_term(dice, apps):
    reds = {"namespaceSelector": {"matchLabels": {"team": "red"}}}
    reach = dice.choice([{}, {}, {}, {"namespaces": ["red", "default"]}, {"namespaceSelector": {}}, reds])
    keys = dice.choice([{}, {}, {}, {"matchLabelKeys": ["version"]}, {"mismatchLabelKeys": ["version"]}])
    return term(dice.choice([HOST, HOST, ZONE, RACK]), dice.choice(apps), **reach, **keys)


def random_spread(dice, key):
    options = [{"minDomains": 4}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"}]
    options += [{"matchLabelKeys": ["version"]}]
    chosen = {name: value for option in options if dice.random() < 0.25 for name, value in option.items()}
    return spread(key, dice.choice(["shape", "shape", "shape", "web"]), dice.choice([1, 1, 2]), **chosen)


def random_resident(dice, number, on):
    apart = [random_term(dice, ["shape", "other"])] if dice.random() < 0.15 else []
    made = pod(f"old-{number}", dice.randint(0, 1), on, namespace=dice.choice(["default", "default", "red", "blue"]))
    made["spec"]["affinity"] = affinity(apart=apart)
    made = labelled(made, app=dice.choice(["web", "web", "db", "shape"]), version=dice.choice("12"))
    return with_port(made, 80, **random_address(dice)) if dice.random() < 0.3 else made


def random_address(dice):
    return dice.choice([{}, {}, {"protocol": "UDP"}, {"hostIP": "127.0.0.1"}, {"hostIP": "127.0.0.2"}])


def random_shape(dice):
    rules = dice.sample(["near", "apart", "spread", "spreads", "port", "volume", "zones"], dice.choice([1, 2, 2, 3]))
    keys = dice.sample([HOST, ZONE, RACK], 2 if "spreads" in rules else "spread" in rules)
    made = pod(
        "shape",
        dice.choice([1, 2, 2, 4]),
        affinity=affinity(
            near=[random_term(dice, ["web", "db", "shape"]) for _ in range(dice.choice([1, 1, 2]) * ("near" in rules))],
            apart=[random_term(dice, ["shape", "shape", "web"])] if "apart" in rules else [],
            zones=dice.sample("xyz", 2) if "zones" in rules else (),
        ),
        topologySpreadConstraints=[random_spread(dice, key) for key in keys],
        volumes=mounts(dice.choice(["in-x", "in-x", "in-yz", "in-yz", "anywhere", "one-pod", "unbound", "missing"]))
        if "volume" in rules
        else [],
    )
    made = labelled(made, app="shape", version=dice.choice("123"))
    return with_port(made, 80, **random_address(dice)) if "port" in rules else made


def nominate(cluster, name):
    """A real preemption that never ends, so that the scheduler keeps room on that node."""
    await_scheduler(cluster, cluster.create(node(name, 8, labels={ZONE: "x", RACK: "r1"})))
    here = {"nodeSelector": {HOST: name}}
    cluster.await_binding(cluster.create(pod("victim", 3, terminationGracePeriodSeconds=3600, **here)))
    cluster.await_binding(cluster.create(pod("stays", 2, priorityClassName="urgent", **here)))
    nominee = cluster.create(labelled(pod("nominee", 4, priorityClassName="urgent", **here), app="db"))
    eventually(lambda: cluster.get(nominee)["status"].get("nominatedNodeName"))


def compare(cluster, tmp_path, shape, patient=False):
    """Returns how `fit` put it, and what the scheduler placed."""
    (tmp_path / "shape.json").write_text(json.dumps(shape))
    said = answer("fit", "-f", tmp_path / "shape.json", "--kubeconfig", cluster.kubeconfig)
    placed, notes = fill(cluster, shape, said["pods"] if patient else 0), " ".join(said["notes"])
    story = json.dumps({"shape": shape, "said": said, "placed": placed})
    if choices := re.search(r"always (\d+), and up to (\d+)", notes):
        assert said["pods"] == int(choices[1]) <= placed.total() <= int(choices[2]), story
        return "range", placed
    assert "may depend" not in notes and said["pods"] == placed.total(), story
    if "one example" in notes:
        return "count", placed
    assert {row["node"]: row["pods"] for row in said["nodes"]} == placed, story
    return "nodes" if placed else "none", placed


@pytest.mark.parametrize("seed", range(SEEDS))
def test_fit_equals_what_the_scheduler_then_places(cluster, tmp_path, seed):
    dice, kinds = random.Random(seed), Counter()
    cluster.create(*disk("in-x", "x"), *disk("in-yz", "y", "z"), *disk("anywhere"))
    cluster.create(*disk("one-pod", mode="ReadWriteOncePod"), volume_claim("unbound", "no-such-class"))
    if seed % 2:
        nominate(cluster, "kept")
    nodes = [cluster.create(random_node(dice, f"n{number}")) for number in range(7)]
    cluster.create(*(random_resident(dice, number, f"n{dice.randrange(7)}") for number in range(7)))
    await_volumes(cluster, "in-x", "in-yz", "anywhere", "one-pod")
    await_scheduler(cluster, nodes[-1])
    for _ in range(SHAPES):
        kind, _ = compare(cluster, tmp_path, random_shape(dice))
        kinds[kind] += 1
        remove_copies(cluster)
    print(dict(kinds))
    assert SHAPES - kinds["none"] >= 5, kinds


def own_volume(name):
    spec = volume_claim("", name, "ReadWriteOnce")["spec"]
    return [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]


def test_volumes_that_are_yet_to_be_bound_or_made(cluster, tmp_path):
    nodes = [cluster.create(node(name, 3, labels={ZONE: zone})) for name, zone in zip("abc", "xyz", strict=True)]
    cluster.create(storage_class("zonal", "y"), storage_class("local", provisioner="kubernetes.io/no-provisioner"))
    for number, host in enumerate("aac"):
        local = cluster.create(volume(f"local-{number}", host, key=HOST, storage_class="local", mode="ReadWriteOnce"))
        eventually(lambda local=local: cluster.get(local)["status"]["phase"] == "Available")
    await_scheduler(cluster, nodes[-1])
    with provisioner(cluster):
        assert compare(cluster, tmp_path, pod("", volumes=own_volume("zonal")), patient=True)[1] == {"b": 3}
        remove_copies(cluster)
        assert compare(cluster, tmp_path, pod("", volumes=own_volume("local")), patient=True)[1] == {"a": 2, "c": 1}


def test_the_first_copy_decides_and_fit_gives_the_least(cluster, tmp_path):
    nodes = [
        cluster.create(node(name, gpus, labels={ZONE: name[0]})) for name, gpus in (("x1", 2), ("y1", 4), ("y2", 4))
    ]
    await_scheduler(cluster, nodes[-1])
    shape = labelled(pod("", 2, affinity=affinity(near=[term(ZONE, "ring")])), app="ring")
    assert compare(cluster, tmp_path, shape)[0] == "range"
    remove_copies(cluster)
    said = answer("fit", "-f", tmp_path / "shape.json", "--kubeconfig", cluster.kubeconfig)
    assert said["pods"] == 1 and "always 1, and up to 4" in said["notes"][0]
    # The scheduler does stop at one, if its first choice is the small zone.
    cluster.create(
        {**shape, "metadata": {**shape["metadata"], "name": "first"}, "spec": {**shape["spec"], "nodeName": "x1"}}
    )
    await_scheduler(cluster, nodes[-1])
    assert not fill(cluster, shape)

"""Units, against a real API server and scheduler."""

import json
import random

import pytest

from tests.support.exporters import report, run
from tests.support.monitoring import assert_scrape_alerts
from tests.support.objects import GPU, container, node, owned_by, pod

RESOURCES = [GPU, f"{GPU}.shared", "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb.shared"]


def random_pod(dice, name):
    def some(prefix, count, sidecars):
        return [
            container(
                dice.randint(0, 4),
                f"{prefix}{n}",
                dice.choice(RESOURCES),
                sidecars and dice.random() < 0.5,
                cpu=f"{dice.randint(1, 99)}m",
            )
            for n in range(count)
        ]

    extras = dice.choice([{}, {}, {"runtimeClassName": "heavy"}, {"resources": {"requests": {"cpu": "1"}}}])
    return pod(
        name,
        containers=some("app", dice.randint(1, 3), False),
        initContainers=some("init", dice.randint(0, 4), True),
        **extras,
    )


@pytest.mark.parametrize("seed", range(3))
def test_held_units_equal_the_schedulers(cluster, start_node, seed):
    dice = random.Random(seed)
    overhead = {"handler": "runc", "overhead": {"podFixed": {"cpu": "10m", GPU: "1"}}}
    heavy = cluster.create(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "heavy"}, **overhead}
    )
    cluster.create(node("gpu-0", resources=dict.fromkeys(RESOURCES, 1000), cpu="500"))
    exporter = start_node()
    pods = [cluster.create(random_pod(dice, f"p{number}")) for number in range(80)]
    cluster.create(pod("too-big", 2000))
    cluster.delete(heavy)
    fates = {}
    for each in pods:
        cluster.await_binding(each)
        fate = fates[each["metadata"]["name"]] = dice.choice(
            ["Pending", "Running", "Running", "Succeeded", "Failed", "terminating"]
        )
        if fate == "terminating":
            cluster.delete(each, grace=600)
        else:
            cluster.patch(each, {"status": {"phase": fate}}, "/status")
    unfinished = {name for name, fate in fates.items() if fate not in ("Succeeded", "Failed")}

    def difference(scrape):
        theirs = cluster.scheduler_requests().by("kube_pod_resource_request", "pod", "resource", node="gpu-0")
        gpus = {key: units for key, units in theirs.items() if key[1] in RESOURCES}
        return ({name for name, _ in theirs} ^ unfinished) | (
            gpus.items() ^ scrape.by("pod_held_units", "pod", "resource").items()
        )

    scrape = exporter.until(difference, set())
    held = scrape.by("pod_held_units", "pod", "resource")
    assert len(held) > 80 and "terminating" in {fates[name] for name, _ in held}
    for resource in RESOURCES:
        total = sum(units for (_, own), units in held.items() if own == resource)
        assert [scrape.value(f"node_{kind}_units", resource=resource) for kind in ("advertised", "held", "free")] == [
            1000,
            total,
            1000 - total,
        ]
    listed = report("usage", "--kubeconfig", cluster.kubeconfig)["pods"]
    assert {(row["pod"], row["resource"]): row["held"] for row in listed} == held


def test_a_change_shows_with_its_watch_event_not_the_interval(cluster, start_node):
    cluster.create(node("gpu-0"), node("gpu-1"), pod("elsewhere", 1, "gpu-1"))
    exporter = start_node("--interval", "24h")
    # Only the 10 s heartbeat could also show these, and 40 of those would run into the test's timeout.
    for number in range(20):
        made = cluster.create(pod("p", number + 1, "gpu-0"))
        exporter.until(lambda scrape: scrape.by("pod_held_units", "pod"), {"p": number + 1})
        cluster.delete(made)
        exporter.until(lambda scrape: scrape.by("node_held_units", "node"), {"gpu-0": 0})


def test_a_resource_renamed_to_shared_is_counted_under_its_new_name(cluster, start_node, tmp_path):
    shared = f"{GPU}.shared"
    cluster.create(node("gpu-0", resources={GPU: 0, shared: 8}), pod("a", 1, "gpu-0", resource=shared))
    scrape = start_node().scrape()
    for kind, units in {"advertised": 8, "allocatable": 8, "held": 1, "free": 7}.items():
        assert scrape.by(f"node_{kind}_units", "resource") == {shared: units}
    assert_scrape_alerts(tmp_path, scrape)


def test_init_containers_and_sidecars_count_as_the_scheduler_counts_them(cluster, kubelet, start_node):
    init, sidecar = container(2, "init"), container(1, "sidecar", sidecar=True)
    shapes = {"init": [init], "sidecar": [sidecar], "both": [sidecar, init]}
    cluster.create(node("gpu-0"), *(pod(name, 1, "gpu-0", initContainers=inits) for name, inits in shapes.items()))
    ids = [f"GPU-x::{number}" for number in range(8)]
    kubelet.set(ids, {"init": ids[:1], "sidecar": ids[2:4], "both": ids[4:6]})
    exporter = start_node()
    scrape = exporter.scrape()
    assert scrape.by("pod_held_units", "pod") == {"init": 2, "sidecar": 2, "both": 3}
    assert scrape.by("pod_held_gpus", "pod") == {"init": 2 / 8, "sidecar": 2 / 8, "both": 3 / 8}
    assert scrape.value("device_free_units") == scrape.value("node_free_units") == 1
    assert not exporter.warnings() and set(scrape.by("source_errors_total", "source").values()) == {0}


def test_each_holder_names_its_workload(cluster, start_node):
    owners = {
        "web": owned_by("ReplicaSet", "web-5d9c", labels={"pod-template-hash": "5d9c"}),
        "nightly": owned_by("Job", "report-29384756"),
        "db": owned_by("StatefulSet", "db"),
        "bare": {},
    }
    cluster.create(node("gpu-0"), *(pod(name, 1, "gpu-0", metadata=owner) for name, owner in owners.items()))
    assert start_node().scrape().by("pod_workload_info", "pod", "workload_kind", "workload").keys() == {
        ("web", "Deployment", "web"),
        ("nightly", "CronJob", "report"),
        ("db", "StatefulSet", "db"),
        ("bare", "Pod", "bare"),
    }


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_what_kubectl_saved_reads_as_the_cluster_does(cluster, tmp_path, form):
    cluster.create(node("gpu-0", 1000), pod("a", 3, "gpu-0"), pod("done", 1, "gpu-0", status={"phase": "Succeeded"}))
    (tmp_path / "dump").write_text(cluster.tool("kubectl", "get", "nodes,pods", "-A", "-o", form).stdout)
    live = report("usage", env=cluster.environment)
    assert live["nodes"] == [
        {"node": "gpu-0", "resource": GPU, "advertised": 1000, "allocatable": 1000, "held": 3, "free": 997}
        | {"product": None, "sharing": "none", "state": "available"}
    ]
    assert report("usage", "--from-file", tmp_path / "dump") == live


def test_an_unknown_node_is_a_source_that_is_down_until_it_appears(cluster, start_node):
    exporter = start_node()
    assert exporter.scrape().labels("source_down_info")["reason"] == "unknown_node"
    assert len(exporter.warnings("--node-name")) == 1
    cluster.create(node("gpu-0"))
    exporter.until(lambda scrape: (scrape.value("source_up"), scrape.value("node_free_units")), (1, 8))


def _expired_certificate(cluster):
    certificate, key = cluster.authority.issue("old", days=-1)
    return {"client-certificate": str(certificate), "client-key": str(key)}


@pytest.mark.parametrize(
    ("user", "reason", "fix"),
    [
        (lambda cluster: {"token": "expired"}, "unauthorized", "renew them"),
        (_expired_certificate, "unauthorized", "renew them"),
        (lambda cluster: {"token": cluster.account("half", "nodes")}, "forbidden", "list and watch on pods"),
        (lambda cluster: {"server": "https://127.0.0.1:1", "token": "x"}, "unreachable", "check that it runs"),
    ],
    ids=["expired token", "expired certificate", "403", "no server"],
)
def test_a_refusal_is_one_message_and_the_server_stays_up(cluster, start_node, user, reason, fix):
    cluster.create(node("gpu-0"))
    kubeconfig = cluster.write_kubeconfig("refused", **user(cluster))
    error = run("usage", "--kubeconfig", kubeconfig, expect=1).stderr
    assert fix in error and error.count("\n") == 1
    exporter = start_node("--kubeconfig", kubeconfig)
    scrape = exporter.until(lambda scrape: scrape.value("source_errors_total") >= 3, True)
    assert (scrape.value("source_up"), scrape.labels("source_down_info")["reason"]) == (0, reason)
    assert not scrape.series("node_held_units") and len(exporter.warnings()) == 1


def test_the_context_flag_picks_the_cluster(cluster, tmp_path):
    config = json.loads(cluster.kubeconfig.read_text())
    (tmp_path / "config").write_text(json.dumps({**config, "current-context": "gone"}))
    assert "gone" in run("usage", "--kubeconfig", tmp_path / "config", expect=1).stderr
    found = report("usage", "--kubeconfig", tmp_path / "config", "--context", "test")
    assert found == {"nodes": [], "pods": [], "pools": [], "namespaces": []}

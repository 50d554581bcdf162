"""Waits whose obvious cause is the wrong one, and the cards that stand idle beside a wait."""

import pytest

from tests.support.jobs import ago, event, members
from tests.support.objects import GPU, node, owned_by, pod
from tests.support.saved import Saved

WHOLE = {f"{GPU}.product": "L4"}


def only_pod(saved, *flags):
    [found] = saved.ask("why", *flags)["pods"]
    return found


def test_no_room_is_claimed_where_the_scheduler_says_that_there_is_none():
    found = only_pod(Saved.case("gpushare.yaml"), "--extra-resource", "aliyun.com/gpu-mem")
    assert found["cause"] == "other" and "has room" not in found["detail"]
    assert "Insufficient GPU Memory in one device" in found["detail"] and "cannot explain" in found["detail"]


def test_nor_for_a_gang(tmp_path):
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no rack"}]}
    found = Saved.of(tmp_path, node("a"), *members("g", [1, 1], status=refused)).ask("why")
    assert all("no rack" in each["detail"] and "room" not in each["detail"] for each in found["pods"] + found["jobs"])


def test_the_gpu_taint_shows_a_node_that_should_advertise():
    found = only_pod(Saved.case("unlabelled-gpu-node.yaml"))
    assert found["cause"] == "not_advertising" and "g-1" in found["detail"]


def test_a_node_under_pressure_is_unavailable_and_its_gpus_are_not_free():
    saved = Saved.case("disk-pressure.yaml")
    found, usage = only_pod(saved), saved.ask("usage")
    assert found["cause"] == "unavailable" and "free its disk" in found["detail"]
    assert (usage["nodes"][0]["state"], usage["pools"][0]["free"]) == ("under_pressure", 0)


def test_a_classic_request_is_told_of_the_idle_dra_device():
    found = only_pod(Saved.case("dra-classic-request.yaml"))
    assert "DRA has 1 idle device" in found["detail"] and "ResourceClaim" in found["detail"]
    assert "at all" not in found["detail"] and found["idle_elsewhere"] == [{"reason": "other_resource", "gpus": 1}]


def test_priority_does_not_help_under_dra():
    found = only_pod(Saved.case("dra-priority.yaml"))
    assert found["cause"] == "shortage" and "never preempts" in found["detail"]


def revision(kind, name, labels, on="", ready=True):
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]} if on else None
    return pod(f"{name}-{on}", 6, on, metadata=owned_by(kind, name, labels=labels), status=status)


@pytest.mark.parametrize(
    ("kind", "controller", "label", "cause", "words"),
    [
        ("ReplicaSet", "llm-{}", "pod-template-hash", "rollout", "Deployment llm"),
        ("ReplicaSet", "llm-{}", "rollouts-pod-template-hash", "rollout", "Rollout llm"),
        ("ReplicaSet", "llm-{}", "example.test/template-hash", "rollout", "workload llm"),
        ("CloneSet", "llm", "controller-revision-hash", "rollout", "CloneSet llm"),
        ("RayCluster", "llm-{}", "ray.io/serve", "rollout", "RayService llm"),
        ("StatefulSet", "llm", "controller-revision-hash", "fragmentation", "6 units are free"),
    ],
)
def test_a_revision_that_waits_for_its_old_one_is_not_fragmentation(tmp_path, kind, controller, label, cause, words):
    def of(version, on=""):
        name = controller.format(version)
        return revision(
            kind, name, {label: version} | ({"ray.io/cluster": f"llm-{version}"} if "ray" in label else {}), on
        )

    olds = [each for name in "abc" for each in (node(name), of("old", name))]
    found = only_pod(Saved.of(tmp_path, *olds, of("new")))
    assert found["cause"] == cause and words in found["detail"]


def test_a_knative_revision_that_waits_for_its_old_one():
    found = only_pod(Saved.case("revision-rollout.yaml"))
    assert found["cause"] == "rollout" and "maxSurge" not in found["detail"]


def test_a_fix_that_waits_for_the_broken_pod_that_it_replaces(tmp_path):
    old = revision("ReplicaSet", "llm-1", {"pod-template-hash": "1"}, "a", ready=False)
    new = revision("ReplicaSet", "llm-2", {"pod-template-hash": "2"})
    assert only_pod(Saved.of(tmp_path, node("a"), old, new))["cause"] == "rollout"


def test_eks_auto_mode_has_a_node_on_its_way(tmp_path):
    coming = event("w", "eks-auto-mode/compute", "Nominated", "Pod should schedule on: nodeclaim/gpu-6csft")
    saved = Saved.of(tmp_path, node("a", 2), pod("w", 4, metadata={"creationTimestamp": ago(5)}), coming)
    assert "A node is on its way" in only_pod(saved)["detail"]


def test_an_idle_card_of_small_mig_devices_can_become_a_large_one():
    saved = Saved.case("idle-mig-card.json")
    assert only_pod(saved)["cause"] == "mig_layout"
    assert "7g.80gb" in str(saved.ask("defrag", "pd/big")["repartition"])


def test_a_card_with_a_held_mig_device_cannot(tmp_path):
    small, labels = "nvidia.com/mig-1g.10gb", {f"{GPU}.product": "NVIDIA-A100-SXM4-80GB"}
    cluster = node("a", resources={small: 7}, labels=labels), pod("p", 1, "a", resource=small)
    assert (
        only_pod(Saved.of(tmp_path, *cluster, pod("w", resource="nvidia.com/mig-7g.80gb")))["cause"]
        == "no_such_resource"
    )


def test_a_claim_that_is_reserved_for_a_pod_group_is_held_by_its_pods():
    found = Saved.case("dra-podgroup.json").ask("usage")
    assert [(row["pod"], row["held"]) for row in found["pods"]] == [("w0", 1)] and not found.get("unused_claims")


def test_free_card_memory_with_no_cpu_beside_it_is_stranded():
    assert Saved.case("hami-no-cpu.json").scrape().value("pool_fragmentation_ratio") == 1


def test_each_idle_card_has_its_reason(tmp_path):
    ours = {**WHOLE, "pool": "ours"}
    cluster = (
        node("elsewhere", 8, labels=WHOLE),
        node("tainted", 7, labels=ours, taints=[{"key": "team", "effect": "NoSchedule"}]),
        node("cordoned", 5, labels=ours, unschedulable=True),
        node("sick", 1, labels=ours, allocatable={GPU: 0}),
        node("small", 5, labels=ours, cpu="1"),
        node("silent", 0, labels={**WHOLE, f"{GPU}.count": "4"}),
        node("busy", 8, labels=ours),
        pod("hog", 5, "busy"),
        node("sliced", resources={f"{GPU}.shared": 8}, labels={**ours, f"{GPU}.replicas": "4"}),
    )
    found = only_pod(Saved.of(tmp_path, *cluster, pod("w", 4, cpu=2, nodeSelector={"pool": "ours"})))
    assert [tuple(each.values()) for each in found["idle_elsewhere"]] == [
        ("selector", 8),
        ("taint", 7),
        ("unavailable", 6),
        ("cpu_memory", 5),
        ("not_advertising", 4),
        ("too_few", 3),
        ("other_resource", 2),
    ]
    assert "35 GPUs are idle in the cluster; 8 of them are not among those that it selects" in found["detail"]


def test_a_full_cluster_has_none_and_a_gang_leaves_idle_what_one_member_could_use(tmp_path):
    assert only_pod(Saved.of(tmp_path, node("a"), pod("hog", 8, "a"), pod("w")))["idle_elsewhere"] == []
    first, _ = Saved.of(tmp_path, node("a"), *members("g", [8, 8])).ask("why")["pods"]
    assert first["idle_elsewhere"] == [{"reason": "gang", "gpus": 8}]


def test_a_device_plugin_that_the_operator_has_paused_is_named(tmp_path):
    labels = {f"{GPU}.present": "true", f"{GPU}.deploy.device-plugin": "paused-for-mig-change"}
    [found] = Saved.of(tmp_path, node("a", 0, labels=labels), pod("p", 1)).ask("why")["pods"]
    assert found["cause"] == "not_advertising" and "paused-for-mig-change" in found["detail"]


def test_a_failure_to_bind_overrules_a_finding_of_room(saved):
    denied = 'admission webhook "policy.example.test" denied the request'
    unbound = pod("p", 1, status={"conditions": [{"type": "PodBound", "status": "False", "message": denied}]})
    [found] = saved(unbound).ask("why")["pods"]
    assert denied in found["detail"] and "has room" not in found["detail"]

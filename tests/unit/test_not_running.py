"""Work that has no pods, the names of owners, and waits that no excuse may hide for ever."""

import json

import pytest
from typer.testing import CliRunner

from gpuslice.cli.main import app
from tests.support.jobs import ago, event, job, not_reserved, queues, template, thing, workload
from tests.support.objects import GPU, node, owned_by, pod
from tests.support.saved import Saved
from tests.support.stuck import bound, waiting

DENIED = 'admission webhook "policy.example.test" denied the request'
FAILURE = {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": DENIED}]}


@pytest.fixture
def saved(tmp_path):
    return lambda *items: Saved.of(tmp_path, node("a"), *items)


def made(item, minutes):
    return item | {"metadata": item["metadata"] | {"creationTimestamp": ago(minutes)}}


def apps(kind, status=None, name="j", **metadata):
    return thing("apps/v1", kind, name, {"replicas": 2, "template": template()}, status, **metadata)


def refusal(kind, minutes=1, reason="FailedCreate"):
    return event("j", "controller", reason, DENIED, minutes, kind=kind)


def its_pod(kind, minutes, name="j"):
    return pod(
        f"{name}-0", 1, "a", status={"phase": "Running"}, metadata=owned_by(kind, name, creationTimestamp=ago(minutes))
    )


def training():
    return thing("kubeflow.org/v1", "PyTorchJob", "j", {"pytorchReplicaSpecs": {"Worker": {"template": template()}}})


def test_a_deployment_whose_pods_a_limit_range_refuses():
    [found] = Saved.case("pods-refused.yaml").ask("why")["jobs"]
    assert (found["kind"], found["name"], found["cause"]) == ("Deployment", "chat", "refused")
    assert "maximum memory usage per Container is 4Gi" in found["detail"]


@pytest.mark.parametrize(
    "objects",
    [
        [job("j"), refusal("Job")],
        [apps("StatefulSet", {"replicas": 1}), its_pod("StatefulSet", 9), refusal("StatefulSet")],
        [apps("DaemonSet", {"desiredNumberScheduled": 1}), refusal("DaemonSet")],
        [apps("Deployment", {"replicas": 2, **FAILURE})],
        [training(), refusal("PyTorchJob", reason="FailedCreatePod")],
        [its_pod("CloneSet", 9), refusal("CloneSet")],
    ],
    ids=["Job", "StatefulSet", "DaemonSet", "a file with no ReplicaSet", "an operator's job", "an unknown kind"],
)
def test_any_controller_that_cannot_make_its_pods_is_refused(saved, objects):
    [found] = saved(*objects).ask("why")["jobs"]
    assert (found["name"], found["cause"]) == ("j", "refused") and DENIED in found["detail"]


@pytest.mark.parametrize(
    "objects",
    [
        lambda: [apps("StatefulSet", {"replicas": 1}), its_pod("StatefulSet", 2), refusal("StatefulSet", 9)],
        lambda: [made(job("j"), 2), refusal("Job", 9)],
        lambda: [job("j", gpus=0), refusal("Job")],
        lambda: [made(training(), 60), its_pod("PyTorchJob", 59)],
    ],
    ids=["it has made one since", "an earlier Job of its name", "no GPU", "it runs"],
)
def test_what_is_not_refused(saved, objects):
    assert saved(*objects()).ask("why")["jobs"] == []


@pytest.mark.parametrize(
    "controller", [job("j"), apps("StatefulSet"), apps("ReplicaSet"), training()], ids=lambda each: each["kind"]
)
def test_a_workload_with_no_pod_is_listed_though_nothing_says_why(saved, controller):
    [found] = saved(made(controller, 11)).ask("why")["jobs"]
    assert found["cause"] == "other" and "events are unknown" in found["detail"] and "would fit" not in found["detail"]


def test_a_workload_whose_only_pods_a_kubelet_refused(saved):
    failed = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no healthy devices"}
    cluster = saved(made(apps("ReplicaSet"), 60), its_pod("ReplicaSet", 1) | {"status": failed})
    [found] = cluster.ask("why")["jobs"]
    assert found["cause"] == "refused" and "no healthy devices" in found["detail"]


REJECTED = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "card 2 is gone"}
EVICTED = {"phase": "Failed", "reason": "Evicted", "message": "the disk is full"}


def attempt(minutes, status, kind="", name=""):
    return made(
        pod(name or f"p{minutes}", 1, "a", status=status, metadata=owned_by(kind, "j") if kind else {}), minutes
    )


@pytest.mark.parametrize("kind", ["", "Job"])
@pytest.mark.parametrize(("status", "cause"), [(REJECTED, "refused"), (EVICTED, "other")])
def test_a_pod_that_a_kubelet_ended_and_nothing_replaced_is_listed_for_a_day(saved, kind, status, cause):
    [found] = saved(attempt(90, status, kind)).ask("why")["jobs"]
    assert (found["kind"], found["cause"]) == (kind or "Pod", cause) and status["message"] in found["detail"]
    assert saved(attempt(25 * 60, status, kind)).ask("why")["jobs"] == []


def test_a_workload_that_is_evicted_again_and_again_is_not_healthy(saved):
    cluster = saved(*(attempt(n, EVICTED, "ReplicaSet") for n in (50, 35, 20)), its_pod("ReplicaSet", 5))
    [found] = cluster.ask("why", "j")["jobs"]
    assert "evicted its pods 3 times in a row" in found["detail"] and found["placed"] == 1


@pytest.mark.parametrize(
    "failed",
    [
        lambda: [attempt(n, REJECTED, "Job") for n in (9, 8, 7)],
        lambda: [attempt(n, EVICTED, "Job") for n in (900, 400, 20)],
        lambda: [attempt(20, EVICTED | {"startTime": ago(10)}, "Job", name) for name in "xyz"],
    ],
    ids=["refused until the plugin came up", "evicted now and then", "evicted together"],
)
def test_failures_that_a_running_pod_has_made_good_are_not_listed(saved, failed):
    assert saved(*failed(), its_pod("Job", 5)).ask("why")["jobs"] == []


def trainers(replicas, **counts):
    spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": replicas, "template": template()}}}
    return made(thing("kubeflow.org/v1", "PyTorchJob", "j", spec, {"replicaStatuses": {"Worker": counts}}), 60)


def ray_with_its_head(status=None, **workers):
    spec = {
        "headGroupSpec": {"template": template(0)},
        "workerGroupSpecs": [{"replicas": 2, "template": template(), **workers}],
    }
    head = pod("head", 0, "a", metadata=owned_by("RayCluster", "j", labels={"ray.io/cluster": "j"}))
    return made(thing("ray.io/v1", "RayCluster", "j", spec, status), 60), made(head, 59)


def test_a_job_that_has_only_some_of_its_gpu_pods_is_not_healthy(saved):
    text = saved(trainers(3), its_pod("PyTorchJob", 59)).text("why", "j")
    assert "1 of the 3 GPU pods" in text and "healthy" not in text
    assert "0 of the 2 GPU pods" in saved(*ray_with_its_head()).text("why")


@pytest.mark.parametrize(
    "objects",
    [
        lambda: [trainers(3, succeeded=2), its_pod("PyTorchJob", 59)],
        lambda: [trainers(3), its_pod("PyTorchJob", 1)],
        lambda: ray_with_its_head(replicas=0),
        lambda: ray_with_its_head(suspend=True),
        lambda: ray_with_its_head(maxReplicas=0),
    ],
    ids=["the others are done", "it is still making them", "scaled to none", "a suspended group", "capped"],
)
def test_pods_that_are_not_due_are_not_missed(saved, objects):
    assert saved(*objects()).ask("why")["jobs"] == []


@pytest.mark.parametrize(
    "objects",
    [
        lambda: ray_with_its_head(FAILURE),
        lambda: [*ray_with_its_head(), refusal("RayCluster", reason="FailedToCreateWorkerPod")],
    ],
    ids=["by a condition", "by an event"],
)
def test_an_operator_that_cannot_make_its_workers_is_refused(saved, objects):
    [found] = saved(*objects()).ask("why")["jobs"]
    assert found["cause"] == "refused" and DENIED in found["detail"]


def model(**conditions):
    told = [{"type": name, "status": status, "message": "it timed out"} for name, status in conditions.items()]
    return made(
        thing(
            "serving.kserve.io/v1beta1",
            "InferenceService",
            "j",
            {"predictor": template()["spec"]},
            {"conditions": told},
        ),
        60,
    )


def test_a_served_model_that_is_not_ready_and_has_no_pod_is_listed_once(saved):
    part = thing(
        "serving.knative.dev/v1",
        "Service",
        "j-predictor",
        {"template": template()},
        **owned_by("InferenceService", "j"),
    )
    [found] = saved(model(Ready="False"), made(part, 60)).ask("why")["jobs"]
    assert found["kind"] == "InferenceService" and "it timed out" in found["detail"]
    assert [each["name"] for each in saved(made(part, 60)).ask("why")["jobs"]] == ["j-predictor"]


def test_a_served_model_that_scaled_to_zero_was_stopped_or_has_its_pod_is_not_listed(saved):
    own = pod("p", 1, "a", metadata={"labels": {"serving.kserve.io/inferenceservice": "j"}})
    for objects in ([model(Ready="True")], [model(Ready="False", Stopped="True")], [model(Ready="False"), own]):
        assert saved(*objects).ask("why")["jobs"] == []


def test_a_job_that_its_queue_let_through_and_did_not_resume(saved):
    admitted = workload("j", conditions=[{"type": each, "status": "True"} for each in ("QuotaReserved", "Admitted")])
    [found] = saved(*queues(), admitted, made(job("j", suspend=True), 60)).ask("why")["jobs"]
    assert "still suspended" in found["detail"]


def test_a_job_is_found_by_name_through_its_pods(saved):
    cluster = saved(job("j", status={"active": 1}), pod("j-x", 9, metadata=owned_by("Job", "j")), pod("other", 9))
    assert [(each["pod"], each["cause"]) for each in cluster.ask("why", "default/j")["pods"]] == [("j-x", "too_large")]


def test_an_unknown_kind_is_found_above_the_known_ones(saved):
    cluster = saved(
        thing("example.test/v1", "Model", "llm"),
        apps("Deployment", name="web", **owned_by("Model", "llm")),
        pod("web-1-x", 9, metadata=owned_by("ReplicaSet", "web-1", labels={"pod-template-hash": "1"})),
    )
    found = cluster.ask("why", "default/llm")
    assert found["named"]["kind"] == "Model" and [each["pod"] for each in found["pods"]] == ["web-1-x"]


def test_a_served_model_is_found_by_its_pods_labels():
    assert [each["cause"] for each in Saved.case("revision-rollout.yaml").ask("why", "ml/chat")["pods"]] == ["rollout"]


def test_an_owner_is_called_healthy_only_if_it_is(saved):
    sound = its_pod("StatefulSet", 5)
    unready = sound | {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}}
    assert "StatefulSet default/j is healthy" in saved(sound).text("why", "j")
    assert "has 1 GPU pod: 1 not Ready" in saved(unready).text("why", "j")
    assert "Deployment default/j exists, and has no" in saved(apps("Deployment")).text("why", "j")


def test_owners_that_form_a_loop(saved):
    first, second = (thing("example.test/v1", "Model", a, **owned_by("Model", b)) for a, b in ("jk", "kj"))
    found = saved(first, second, pod("p", 9, metadata=owned_by("Model", "k"))).ask("why", "default/j")
    assert len(found["pods"]) == 1 and "form a loop" in found["named"]["detail"]


def test_a_name_that_nothing_has(saved):
    done = CliRunner().invoke(app, ["why", "default/k", "--from-file", str(saved(its_pod("Job", 1)).path)])
    assert "there is no pod default/k, nor a workload" in str(done.exception)


def test_the_exporter_takes_an_owners_name_too(saved):
    exporter = saved(its_pod("StatefulSet", 5)).exporter()
    exporter.render()
    _, body = exporter.routes()("/api/v1/why", "namespace=default&name=j")
    assert json.loads(body)["named"]["pods"] == {"running": 1}


def test_every_queued_wait_has_an_age_that_can_raise_an_alert(saved):
    waits = [
        workload("queued", conditions=not_reserved("insufficient unused quota")),
        workload("filler", spec={"priority": -1}),
        job("by-hand", suspend=True),
        *(pod(f"v-{n}", 9, schedulerName="volcano", metadata=owned_by("Job", "v")) for n in range(2)),
        pod("gated", schedulingGates=[{"name": "example.test/wait"}]),
        pod("plain", 9),
    ]
    found = saved(*queues(used=8), *(made(each, 800) for each in waits)).scrape()
    ages = found.by("job_wait_seconds", "name", "queue", "cause", "excuse")
    assert ages.keys() == {
        ("queued", "main", "queue_quota", None),
        ("filler", "main", "queue_quota", "negative_priority"),
        ("by-hand", None, "suspended", None),
        ("v", None, "too_large", None),
        ("gated", None, "gated", None),
    }
    assert min(ages.values()) >= 800 * 60


def test_only_the_oldest_jobs_of_a_cause_are_named(saved):
    found = saved(*(made(job(f"j{n}", suspend=True), n) for n in range(25))).scrape()
    assert found.by("job_wait_seconds", "name").keys() == {f"j{n}" for n in range(5, 25)}


def test_a_job_that_kueue_gave_up_on_was_not_suspended_by_hand(saved):
    evicted = {
        "type": "Evicted",
        "status": "True",
        "reason": "DeactivatedDueToRequeuingLimitExceeded",
        "message": "max",
    }
    [found] = saved(*queues(), workload("j", spec={"active": False}, conditions=[evicted])).ask("why")["jobs"]
    assert found["cause"] == "queue_blocked" and "given up" in found["detail"]


@pytest.mark.parametrize("case", ["kueue-topology.yaml", "kueue-no-topology.json"])
def test_a_topology_that_kueue_cannot_give_blocks_the_job(case):
    [found] = Saved.case(case).ask("why")["jobs"]
    assert found["cause"] == "queue_blocked" and found["once_admitted"] and "would fit" not in found["detail"]


@pytest.mark.parametrize("words", ["in words that are new", "insufficient unused quota"])
def test_a_queues_no_that_the_sums_do_not_explain_promises_nothing(saved, words):
    [found] = saved(*queues(), workload("j", conditions=not_reserved(words))).ask("why")["jobs"]
    assert words in found["detail"] and "cannot explain" in found["detail"] and "would fit" not in found["detail"]
    assert found["once_admitted"] == "other"


def test_a_queues_no_that_the_sums_explain_gets_a_plain_answer(saved):
    waits = workload("j", conditions=not_reserved("insufficient unused quota"))
    [found] = saved(*queues(used=8), waits).ask("why")["jobs"]
    assert "it would fit" in found["detail"] and found["once_admitted"] is None


def test_a_held_job_with_an_unknown_scheduler_is_promised_nothing(saved):
    [found] = saved(job("j", suspend=True, template=template(schedulerName="ours"))).ask("why")["jobs"]
    assert "scheduler ours" in found["detail"] and "would fit" not in found["detail"]


def test_a_queue_that_may_count_gpus_as_something_else_does_not_block():
    assert Saved.case("kueue-transform-waiting.json").ask("why")["jobs"][0]["cause"] == "queued"


def test_a_running_job_does_not_wait_for_what_kai_once_said():
    assert Saved.case("kai-stale.json").ask("why")["jobs"] == []


def test_a_pod_that_holds_no_gpu_and_cannot_start_is_not_said_to_be_starting(saved):
    blocked = bound("p", 40, waiting("ContainerCreating"), gpus=0)
    path = saved(blocked, event("p", "kubelet", "FailedPrepareDynamicResources", "failed to fetch ResourceClaim")).path
    result = CliRunner().invoke(app, ["why", "p", "--from-file", str(path)])
    assert "has not started" in str(result.exception) and "failed to fetch ResourceClaim" in str(result.exception)


def test_a_volcano_group_that_is_let_in_and_cannot_run_keeps_its_queues_quota(saved):
    def group(name, gpus, phase):
        spec = {"minMember": 1, "queue": "q", "minResources": {GPU: str(gpus)}}
        return thing("scheduling.volcano.sh/v1beta1", "PodGroup", name, spec, {"phase": phase})

    queue = thing("scheduling.volcano.sh/v1beta1", "Queue", "q", {"capability": {GPU: "8"}}, {"state": "Open"})
    [found] = saved(queue, group("large", 7, "Inqueue"), group("small", 2, "Pending")).ask("why")["jobs"]
    assert (found["name"], found["cause"]) == ("small", "queue_quota")
    assert "with 7 nvidia.com/gpu in use" in found["detail"] and "default/large" in found["detail"]


def test_a_device_plugin_that_the_operator_has_paused_is_named(tmp_path):
    labels = {f"{GPU}.present": "true", f"{GPU}.deploy.device-plugin": "paused-for-mig-change"}
    [found] = Saved.of(tmp_path, node("a", 0, labels=labels), pod("p", 1)).ask("why")["pods"]
    assert found["cause"] == "not_advertising" and "paused-for-mig-change" in found["detail"]


def test_the_words_of_an_admission_check_that_took_the_quota_back(saved):
    status = {"admissionChecks": [{"name": "nodes", "state": "Retry", "message": "the pool is at its largest"}]}
    held = workload("j", conditions=not_reserved("it has failed admission checks"), status=status)
    assert "the pool is at its largest" in saved(*queues(), held).ask("why")["jobs"][0]["detail"]


def test_a_failure_to_bind_overrules_a_finding_of_room(saved):
    unbound = pod("p", 1, status={"conditions": [{"type": "PodBound", "status": "False", "message": DENIED}]})
    [found] = saved(unbound).ask("why")["pods"]
    assert DENIED in found["detail"] and "has room" not in found["detail"]

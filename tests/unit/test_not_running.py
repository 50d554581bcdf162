"""Work that has no pods, or too few."""

import pytest

from tests.support.controllers import apps, its_pod, made
from tests.support.jobs import ago, event, job, queues, template, thing, workload
from tests.support.objects import owned_by, pod
from tests.support.saved import Saved

DENIED = 'admission webhook "policy.example.test" denied the request'
FAILURE = {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": DENIED}]}


def refusal(kind, minutes=1, reason="FailedCreate"):
    return event("j", "controller", reason, DENIED, minutes, kind=kind)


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

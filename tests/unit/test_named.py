"""`why` with the name of a pod or of any owner."""

import json

from typer.testing import CliRunner

from gpuslice.cli.main import app
from tests.support.controllers import apps, its_pod
from tests.support.jobs import event, job, thing
from tests.support.objects import owned_by, pod
from tests.support.saved import Saved
from tests.support.stuck import bound, waiting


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


def test_a_pod_that_holds_no_gpu_and_cannot_start_is_not_said_to_be_starting(saved):
    blocked = bound("p", 40, waiting("ContainerCreating"), gpus=0)
    path = saved(blocked, event("p", "kubelet", "FailedPrepareDynamicResources", "failed to fetch ResourceClaim")).path
    result = CliRunner().invoke(app, ["why", "p", "--from-file", str(path)])
    assert "has not started" in str(result.exception) and "failed to fetch ResourceClaim" in str(result.exception)

"""GPU work of custom kinds that gpuslice does not know."""

import pytest

from tests.support.jobs import ago, event, template, thing
from tests.support.objects import node, owned_by, pod
from tests.support.saved import Saved

API = "example.test/v1"
WORDS = 'RuntimeClass "nvidia" not found'
UNREADY = {"conditions": [{"type": "Ready", "status": "False", "message": WORDS}]}


def custom(status=None, kind="Clique", name="c", gpus=8, minutes=60, spec=None, **metadata):
    spec = {"template": template(gpus), **(spec or {})}
    return thing(API, kind, name, spec, status, namespace="default", creationTimestamp=ago(minutes), **metadata)


def warning(minutes=1):
    found = event("c", "operator", "ReconcileError", WORDS, minutes, kind="Clique") | {"type": "Warning"}
    found["involvedObject"]["apiVersion"] = API
    return found


@pytest.mark.parametrize(
    "objects",
    [[custom(), warning()], [custom(UNREADY)], [custom({"lastErrors": [{"code": "E", "description": WORDS}]})]],
    ids=["an event", "a condition", "an error in its status"],
)
def test_one_in_trouble_with_no_pod_is_listed_with_its_own_words(saved, objects):
    for name in ([], ["default/c"]):
        [found] = saved(*objects).ask("why", *name)["jobs"]
        assert (found["kind"], found["cause"], found["pods"], found["units"]) == ("Clique", "other", None, None)
        assert WORDS in found["detail"]
    assert "No GPU pod is pending" not in saved(*objects).text("why")


def test_an_owner_that_repeats_its_parts_trouble_is_listed_through_it(saved):
    both = saved(custom(UNREADY, "CliqueSet", "set"), custom(UNREADY, **owned_by("CliqueSet", "set")))
    assert [each["name"] for each in both.ask("why")["jobs"]] == ["c"]
    assert [each["name"] for each in both.ask("why", "set")["jobs"]] == ["c"]


@pytest.mark.parametrize(
    "objects",
    [
        lambda: [custom(UNREADY, gpus=0)],
        lambda: [custom(UNREADY, minutes=2)],
        lambda: [custom(UNREADY | {"phase": "Succeeded"})],
        lambda: [custom(UNREADY, spec={"replicas": 0})],
        lambda: [
            custom(UNREADY),
            thing(API, "Part", "part", namespace="default", **owned_by("Clique", "c")),
            pod("p", 1, "a", status={"phase": "Running"}, metadata=owned_by("Part", "part")),
        ],
    ],
    ids=["no GPU", "just made", "finished", "scaled to zero", "a pod two owners below"],
)
def test_what_is_not_listed(saved, objects):
    found = saved(*objects()).ask("why")
    assert not found["jobs"] and "Clique" not in str(found.get("notes"))


@pytest.mark.parametrize("status", [None, "text", {"conditions": [1, None], "errors": [[]]}])
def test_one_that_tells_of_no_trouble_is_named_as_unknown(saved, status):
    text = saved(custom(status), warning(minutes=90)).text("why")
    assert "Whether these should have pods is unknown" in text and "Clique default/c" in text


def test_one_that_asks_for_a_gpu_that_is_not_counted(tmp_path):
    name, host = "nvidia.com/GA102GL_A10", node("a", 0)
    host["status"]["capacity"][name] = host["status"]["allocatable"][name] = "1"
    unmet = [{"type": kind, "status": "False", "message": kind} for kind in ("Ready", "Synchronized")]
    machine = custom({"conditions": unmet}, gpus=0, spec={"devices": [{"deviceName": name}]})
    [found] = Saved.of(tmp_path, host, machine).ask("why")["jobs"]
    assert "Ready; Synchronized" in found["detail"]
    assert f"may not hold for {name}" in Saved.of(tmp_path, host).text("why")

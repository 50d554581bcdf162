"""Jobs that hold GPUs while a member with none is in trouble."""

import pytest

from tests.support import dra
from tests.support.objects import GPU, node, owned_by, pod
from tests.support.saved import Saved
from tests.support.stuck import bound, waiting


@pytest.mark.parametrize(
    ("minutes", "state", "phase", "words"),
    [
        (40, waiting("CrashLoopBackOff", "back-off 5m0s"), "Running", "keeps crashing"),
        (40, waiting("ImagePullBackOff", "no such image"), "Pending", "no such image"),
        (2, waiting("ImagePullBackOff"), "Pending", None),
    ],
)
def test_a_job_that_holds_gpus_while_its_head_is_in_trouble(tmp_path, minutes, state, phase, words):
    member = owned_by("RayCluster", "r", labels={"ray.io/cluster": "r"})
    worker = pod("worker", 1, "a", status={"phase": "Running"}, metadata=member)
    cluster = Saved.of(tmp_path, node("a"), worker, bound("head", minutes, state, phase=phase, gpus=0, metadata=member))
    assert [words in each["detail"] for each in cluster.ask("why")["jobs"]] == ([True] if words else [])
    if phase == "Pending":
        assert "head is starting" in cluster.text("why", "r")
    assert "healthy" not in cluster.text("why", "r")


@pytest.mark.parametrize(
    ("limits", "claims"),
    [({GPU: "0"}, []), ({"rdma/hca": "1"}, []), ({}, [{"name": "nic", "resourceClaimName": "nic"}])],
)
def test_a_head_that_asks_for_no_gpus_or_for_another_device_is_a_member_with_none(tmp_path, limits, claims):
    member = owned_by("RayCluster", "r", labels={"ray.io/cluster": "r"})
    head = bound("head", 40, waiting("CrashLoopBackOff"), phase="Running", metadata=member, resourceClaims=claims)
    head["spec"]["containers"][0]["resources"] = {"limits": limits}
    worker = pod("worker", 1, "a", status={"phase": "Running"}, metadata=member)
    nic = dra.device_class("nic", driver="nic.example.test"), dra.claim("nic", dra.exactly(kind="nic"))
    [job] = Saved.of(tmp_path, node("a"), worker, head, *nic, dra.resource_slice("a", [dra.gpu(0)])).ask("why")["jobs"]
    assert "head, which has none, keeps crashing" in job["detail"]

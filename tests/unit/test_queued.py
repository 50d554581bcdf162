"""What queues hold back: its age, its cause, and what may be promised of it."""

import pytest

from tests.support.controllers import made
from tests.support.jobs import job, not_reserved, queues, template, thing, workload
from tests.support.objects import GPU, owned_by, pod
from tests.support.saved import Saved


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


def test_a_volcano_group_that_is_let_in_and_cannot_run_keeps_its_queues_quota(saved):
    def group(name, gpus, phase):
        spec = {"minMember": 1, "queue": "q", "minResources": {GPU: str(gpus)}}
        return thing("scheduling.volcano.sh/v1beta1", "PodGroup", name, spec, {"phase": phase})

    queue = thing("scheduling.volcano.sh/v1beta1", "Queue", "q", {"capability": {GPU: "8"}}, {"state": "Open"})
    [found] = saved(queue, group("large", 7, "Inqueue"), group("small", 2, "Pending")).ask("why")["jobs"]
    assert (found["name"], found["cause"]) == ("small", "queue_quota")
    assert "with 7 nvidia.com/gpu in use" in found["detail"] and "default/large" in found["detail"]


def test_the_words_of_an_admission_check_that_took_the_quota_back(saved):
    status = {"admissionChecks": [{"name": "nodes", "state": "Retry", "message": "the pool is at its largest"}]}
    held = workload("j", conditions=not_reserved("it has failed admission checks"), status=status)
    assert "the pool is at its largest" in saved(*queues(), held).ask("why")["jobs"][0]["detail"]

"""`why` for a running pod, on made-up history whose right answer is plain."""

import time

import pytest

from gpuslice.model.errors import GpusliceError
from tests.support.history import L4, History, write_history
from tests.support.in_process import answer, printed
from tests.support.monitoring import Prometheus, make_blocks

DEVICE = {"node": "n", "uuid": "GPU-n-0"}


def _crowd():
    # It reaches past the present, since the server answers by its own clock.
    history = History(1.5, end=int(time.time()) + 1800)
    history.node("n", L4, cards=2, replicas=4)
    history.pod("victim", "n", 0.1, 20)
    history.pod("a-large", "n", 0.2, 3)
    history.pod("z-hog", "n", 0.6, 0.5, namespace="web")
    history.pod("left", "n", 1, 1, during=(0, 0.88))
    history.pod("elsewhere", "n", 1, 1, cards=(1,))
    history.add("pod_device_unheld_use", 1, **DEVICE, namespace="web", pod="stranger")
    history.add("pod_held_units", 1, node="no-kubelet", namespace="ml", pod="unplaced")
    for name, per_hour in (
        ("waited_slowdown_sum", 360),
        ("waited_slowdown_count", 120),
        ("duration_seconds_count", 240),
    ):
        history.add(f"probe_{name}", lambda hour, per_hour=per_hour: per_hour * hour, **DEVICE)
    history.add("device_throttled", 1, **DEVICE, reason="power_cap")
    history.add("device_sm_clock_hertz", 1.95e9, **DEVICE)
    history.add("device_max_sm_clock_hertz", 2e9, **DEVICE)
    return history


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder, own = tmp_path_factory.mktemp("running"), {"namespace": "monitoring", "cluster": "a"}
    write_history(folder, *(_crowd().lines(**own, pod=name) for name in ("old", "new")), _crowd().lines(cluster="b"))
    make_blocks(folder)
    with Prometheus(folder) as server:
        yield "--prometheus", server.url, "--kubeconfig", ""


@pytest.mark.parametrize("cluster", "ab")
def test_neighbours_are_ranked_by_use_and_not_by_memory_or_name(flags, cluster):
    [device] = answer("why", "ml/victim", *flags, "--cluster", cluster)["running"]["devices"]
    found = [(each["namespace"], each["pod"], each["utilization"], each["holds"]) for each in device["neighbours"]]
    assert found == [("web", "z-hog", 0.6, True), ("ml", "a-large", 0.2, True), ("web", "stranger", None, False)]
    assert (device["slowdown"], device["waited_ratio"], device["causes"]) == (3, 0.5, ["contention"])
    assert "The busiest neighbour is web/z-hog, at 60%" in device["detail"] and "Slight throttling" in device["detail"]


def test_a_pod_of_two_clusters_needs_a_choice(flags):
    with pytest.raises(GpusliceError, match="pass --cluster"):
        answer("why", "ml/victim", *flags)
    with pytest.raises(GpusliceError, match="has no gpuslice series now, and no cluster is configured"):
        answer("why", "ml/victim", *flags, "--cluster", "c")


def test_a_pod_whose_device_is_unknown_is_not_called_healthy(flags):
    assert "which is unknown" in printed("why", "unplaced", *flags, "--cluster", "b")
    assert answer("why", "unplaced", *flags, "--cluster", "b")["running"]["cause"] == "unknown"

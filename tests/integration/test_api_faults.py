"""The API server's bad days. Afterwards both exporters must equal a fresh list, with no restart."""

import itertools
import random
import signal
import socket
import ssl
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from gpuslice.sources.backoff import retry_delay
from tests.support.control_plane import ControlPlane
from tests.support.exporters import report
from tests.support.objects import node, pod
from tests.support.processes import shifted_clock
from tests.support.waiting import eventually

NO_DRIVER = ("--disable", "nvml", "--disable", "cuda", "--disable", "kubelet")
FLOW = "flowcontrol.apiserver.k8s.io/v1"
_numbers = itertools.count()


@pytest.fixture(scope="module")
def _plane(tmp_path_factory):
    """With no watch cache, history ends where etcd's does."""
    flags = ["--watch-cache=false", "--etcd-compaction-interval=1s"]
    with ControlPlane(
        tmp_path_factory.mktemp("control-plane"), scheduler=False, controllers=False, apiserver_flags=flags
    ) as plane:
        yield plane


@pytest.fixture
def plane(_plane):
    _plane.clear()
    _plane.create(node("gpu-0", 100), pod("first", 1, "gpu-0"))
    return _plane


@pytest.fixture
def start_both(plane, start):
    def start_both(*flags, env=None):
        commands = (["node", "--node-name", "gpu-0", *NO_DRIVER], ["cluster"])
        started = [
            start(*each, "--disable", "dra", *flags, env={**plane.environment, **(env or {})}) for each in commands
        ]
        return [exporter.ready() for exporter in started]

    return start_both


def change(plane):
    plane.delete(plane.pods()[0])
    number = next(_numbers)
    plane.create(pod(f"new-{number}", number % 9 + 2, "gpu-0"))


def assert_current(plane, exporters):
    fresh = report("usage", env=plane.environment)
    held = {row["pod"]: row["held"] for row in fresh["pods"]}
    exporters[0].until(lambda s: (s.value("source_up"), s.by("pod_held_units", "pod")), (1, held))
    exporters[1].until(lambda s: (s.value("source_up"), s.value("pool_free_units")), (1, fresh["nodes"][0]["free"]))


def await_down(exporters, reason):
    return [
        each.until(lambda s: [own["reason"] for own, _ in s.series("source_down_info")], [reason]) for each in exporters
    ]


def test_it_is_killed(plane, start_both):
    patient, hasty = start_both(), start_both("--stale-after", "1s")
    server = plane.daemons["kube-apiserver"]
    server.stop()
    kept = await_down(patient, "unreachable")
    assert kept[0].value("node_free_units") == kept[1].value("pool_free_units") == 99
    for exporter in hasty:
        exporter.until(lambda scrape: scrape.series("node_free_units") + scrape.series("pool_free_units"), [])
    for exporter in patient:
        exporter.process.send_signal(signal.SIGSTOP)  # so that the change happens behind its back
    server.start()
    plane.await_ready()
    change(plane)
    for exporter in patient:
        exporter.process.send_signal(signal.SIGCONT)
    assert_current(plane, patient)
    assert_current(plane, hasty)


def test_it_hangs_with_the_connection_open(plane, start_both):
    exporters, server = (
        start_both("--api-silence", "1s", "--api-timeout", "3s"),
        plane.daemons["kube-apiserver"].process,
    )
    server.send_signal(signal.SIGSTOP)
    try:
        scrapes = await_down(exporters, "timeout")
    finally:
        server.send_signal(signal.SIGCONT)
    # The last success is dated before the silence and the failed attempt, not at their end.
    assert all(scrape.value("source_last_success_timestamp_seconds") < time.time() - 3 for scrape in scrapes)
    change(plane)
    assert_current(plane, exporters)


def test_a_quiet_watch_whose_history_is_compacted_stays_up(plane, start_both):
    exporters = start_both("--api-silence", "3s", "--stale-after", "500ms", "--log.level", "debug")

    seen = set()

    def relisted():
        plane.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"elsewhere-{next(_numbers)}"}})
        seen.update(exporter.scrape().value("source_up") for exporter in exporters)
        return all("is gone (410)" in exporter.log for exporter in exporters)

    eventually(relisted, every=0.3)
    assert seen == {1}
    change(plane)
    assert_current(plane, exporters)
    assert [exporter.scrape().value("source_errors_total") for exporter in exporters] == [0, 0]


def test_it_answers_429(plane, start_both):
    """Priority and fairness gives the account its least, one seat, and a request that never ends takes that."""
    token = plane.account("throttled", "nodes", "pods")
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    level = {
        "apiVersion": FLOW,
        "kind": "PriorityLevelConfiguration",
        "metadata": {"name": "none"},
        "spec": {"type": "Limited", "limited": limited},
    }
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": "default", "name": "throttled"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "clusterScope": True}],
    }
    spec = {"priorityLevelConfiguration": {"name": "none"}, "matchingPrecedence": 2, "rules": [rule]}
    exporters = start_both("--kubeconfig", plane.write_kubeconfig("throttled", token=token), "--api-silence", "500ms")
    schema = plane.create(level, {"apiVersion": FLOW, "kind": "FlowSchema", "metadata": {"name": "none"}, "spec": spec})
    context = ssl.create_default_context(cafile=plane.authority.certificate)
    review = (
        "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n"
    )
    with ExitStack() as hogs:

        def refused():
            hog = hogs.enter_context(
                context.wrap_socket(socket.create_connection(("127.0.0.1", plane.port)), server_hostname="127.0.0.1")
            )
            hog.sendall(f"{review}Authorization: Bearer {token}\r\n\r\n".encode())
            return all(exporter.warnings("answered 429") for exporter in exporters)

        eventually(refused, every=0.5)
        await_down(exporters, "rate_limited")
        change(plane)
    plane.delete(schema)
    assert_current(plane, exporters)


def test_a_node_and_a_pod_come_back_under_their_old_names(plane, start_both):
    exporters = start_both()
    plane.delete(node("gpu-0"))
    assert not await_down(exporters[:1], "unknown_node")[0].series("node_held_units")
    exporters[1].until(lambda scrape: scrape.series("pool_node_info"), [])
    plane.delete(pod("first"))
    plane.create(node("gpu-0", 8), pod("first", 5, "gpu-0"))
    assert_current(plane, exporters)
    assert exporters[0].scrape().value("node_free_units") == 3


def test_the_clock_jumps(plane, start_both, tmp_path):
    exporters = start_both("--stale-after", "5s", env=shifted_clock(tmp_path, 0))
    for seconds in (86_400, -86_400):
        (tmp_path / "offset").write_text(str(seconds))
        change(plane)
        assert_current(plane, exporters)
        for exporter in exporters:
            scrape = exporter.until(
                lambda s: round((s.value("source_last_success_timestamp_seconds") - time.time()) / 86_400),
                seconds // 86_400,
            )
            assert scrape.value("source_errors_total") == 0


def test_a_list_of_several_pages(plane, start_both):
    for number in range(1100):
        plane.create(pod(f"many-{number}", int(number % 20 == 0), "gpu-0"))
    exporters = start_both()
    assert len(exporters[0].scrape().series("pod_held_units")) == 56
    assert_current(plane, exporters)


@pytest.mark.parametrize("outage", [10, 30, 600])
def test_a_thousand_exporters_do_not_return_in_step(outage):
    random.seed(outage)
    returns = []
    for _ in range(1000):
        now = 0
        for failures in itertools.count():
            delay = retry_delay(failures, at_least=random.choice([0, 1, 60]) * (outage == 600))
            assert 0 < delay <= 15
            if (now := now + delay) > outage:
                break
        returns.append(int(now - outage))
    assert max(Counter(returns).values()) < 200

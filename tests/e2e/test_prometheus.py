"""The main job: `gpuslice node`, beside a real API server and kubelet, scraped by a real Prometheus."""

import json

import pytest
import urllib3
import yaml

from tests.support.driver import GIB, card, process, uuid
from tests.support.monitoring import RULES, Prometheus, job
from tests.support.objects import pod
from tests.support.real_node import NODE
from tests.support.sandbox import HOSTNAME
from tests.support.waiting import eventually, until_equal


def test_units_devices_and_probe_timings_reach_prometheus(machine, device_plugin, driver, start_here, tmp_path):
    device_plugin.set_unhealthy(f"{uuid(1)}::{number}" for number in range(4))
    until_equal(lambda: machine.plane.get(NODE)["status"]["allocatable"]["nvidia.com/gpu"], "4")
    pods = [machine.run(pod(name, 1)) for name in ("a", "b", "c")]
    processes = [process(machine.process_of(each)[0], gib, busy=30) for gib, each in enumerate(pods, 1)]
    driver.set(card(0, used=6 * GIB, busy=100, processes=processes), card(1))
    driver.set_cupy(model={"tenants": 3, "switch_ns": 220e3})
    exporter = start_here("--probe-settle", "1s")

    rules = yaml.safe_load(RULES.read_text())
    for rule in (rule for group in rules["groups"] for rule in group["rules"]):
        if rule.get("alert") == "GpuSickCardTakesPods":
            rule["for"] = "1s"
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    with Prometheus(tmp_path, [job(exporter, honor_labels=True)], rule_files=["rules.yaml"]) as prometheus:

        def await_values(query, label, expected):
            until_equal(lambda: {own[label]: value for own, value in prometheus.query(query)}, expected)

        for kind, units in {"advertised": 8, "allocatable": 4, "held": 3, "free": 1}.items():
            await_values(f"gpuslice_node_{kind}_units", "node", {HOSTNAME: units})
        await_values("gpuslice_device_tenants", "uuid", {uuid(0): 3, uuid(1): 0})
        await_values("gpuslice_device_memory_free_bytes", "uuid", {uuid(0): 18 * GIB, uuid(1): 24 * GIB})
        await_values("gpuslice_pod_device_memory_used_bytes", "pod", {"a": GIB, "b": 2 * GIB, "c": 3 * GIB})
        timings = {"slowdown_ratio": 3.33, "timeslice_seconds": 0.002, "longest_wait_seconds": 0.00688}
        for name, value in timings.items():
            await_values(f"gpuslice_probe_{name}", "uuid", {uuid(0): pytest.approx(value, rel=0.01)})
        await_values("gpuslice_probe_duration_seconds_count > bool 0", "uuid", {uuid(0): 1})

        # After an XID the plugin withdraws one replica, and the card's tenants stay.
        device_plugin.set_unhealthy([f"{uuid(0)}::3", *(f"{uuid(1)}::{number}" for number in range(4))])

        def summaries():
            alerts = urllib3.request("GET", f"http://{prometheus.address}/api/v1/alerts").json()["data"]["alerts"]
            return [each["annotations"]["summary"] for each in alerts if each["state"] == "firing"]

        held = "and is held by default/a, default/b, default/c"
        until_equal(summaries, [f"{uuid(0)} on {HOSTNAME} has lost some of its replicas, {held}"])
        driver.set(card(0, processes=processes, recovery_action=1), card(1))
        eventually(lambda: summaries() == [f"{uuid(0)} on {HOSTNAME} needs recovery (reset), {held}"])

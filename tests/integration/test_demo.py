import subprocess

import pytest

from gpuslice.demo.fleet import Fleet
from gpuslice.server.demo import DemoExporter
from tests.support.exporters import Scrape
from tests.support.programs import need

NOW = 1_800_000_000


def render(seed=1, now=NOW):
    return DemoExporter(Fleet(seed, NOW)).render_at(now).metrics.decode()


def test_the_seed_and_the_time_change_it():
    assert len({render(), render(seed=2), render(now=NOW + 600)}) == 3


@pytest.mark.parametrize("command", [["demo"], ["node", "--probe", "always"]], ids=["demo", "node"])
def test_promtool_accepts_the_output(start, driver, command):
    from tests.support.driver import card

    driver.set(card())
    exporter = start(*command, env=driver.environment)
    scrape = exporter.until(lambda scrape: bool(scrape.series("probe_stretch_ratio")), True)
    done = subprocess.run([need("promtool"), "check", "metrics"], input=scrape.text, text=True, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("seed", range(3))
def test_the_first_scrape_shows_every_situation(seed):
    scrape = Scrape(render(seed, NOW + 777 * seed))

    def values(name, label):
        return {own.get(label) for own, _ in scrape.series(name)}

    assert scrape.labels("build_info")["simulated"] == "true"
    assert values("device_info", "kind") == {"gpu", "mig", "vgpu", "integrated"}
    assert values("node_resource_info", "sharing") == {"none", "time-slicing", "mps", None}  # None is the DRA node.
    assert values("probe_state", "state") >= {"probing", "not_shared", "no_rivals", "mps"}
    assert max(value for _, value in scrape.series("probe_slowdown_ratio")) > 2
    for family in (
        *("pod_device_unheld_use", "pod_device_stacked_units", "pod_device_lost", "node_admission_rejections"),
        *("node_replicas_label_mismatch", "device_unbacked_units", "device_mig_uncarved_slices"),
        *("device_mig_creatable_instances", "pod_device_mps_thread_ratio", "device_host_memory_used_bytes"),
    ):
        assert any(value for _, value in scrape.series(family)), family
    assert scrape.value("device_vgpu_licensed") == 0
    assert values("pending_pods", "cause") >= {
        "fragmentation",
        "mig_layout",
        "cpu_memory",
        "selector",
        "shortage",
        "gated",
    }
    assert sorted(scrape.by("pod_held_units", "pod", resource="gpu.nvidia.com").values()) == [0.5, 0.5, 1]

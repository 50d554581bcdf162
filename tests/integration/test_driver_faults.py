"""What real drivers do that a tidy one does not, through the real pynvml."""

from itertools import pairwise

import pytest

from tests.support import driver as gpu
from tests.support.driver import GIB, card, mig, mig_card, process, uuid
from tests.support.exporters import report, run
from tests.support.kubelet import replicas
from tests.support.monitoring import assert_scrape_alerts
from tests.support.objects import GPU, node, pod
from tests.support.waiting import eventually

QUICK = ("--probe-settle", "300ms", "--probe-patience", "1s", "--probe-interval", "200ms")
HEALTHY = {"recovery_action": 0, "uncorrectable_errors": 0, "remap_pending": 0, "remap_failed": 0}


def doctor(driver, proc, kubelet_socket="", expect=1):
    flags = ("--kubelet-socket", kubelet_socket, "--path.procfs", proc.folder, "--probe", "off")
    checks = report("doctor", *flags, env=driver.environment, expect=expect)["checks"]
    return {check["name"]: (check["status"], check["detail"]) for check in checks}


def test_a_start_that_outlasts_the_timeout_may_finish(driver, proc, start_node):
    driver.set(card(0, persistence=0), card(1, persistence=1), card(2), start_ms=4000)
    exporter = start_node("--driver-timeout", "3s", "--disable", "cuda")
    scrape = exporter.scrape()
    assert scrape.by("device_persistence_mode", "uuid") == {uuid(0): 0, uuid(1): 1}
    assert len(scrape.series("device_info")) == 3 and scrape.value("source_errors_total") == 0
    assert len(exporter.warnings("nvidia-persistenced")) == len(exporter.warnings()) == 1


def test_a_start_that_never_ends_is_still_killed(driver, start_node):
    driver.set(card(), fail={"nvmlInit": "hang"})
    exporter = start_node("--driver-timeout", "200ms", "--disable", "cuda")
    assert exporter.scrape().labels("source_down_info")["reason"] == "timeout"


def test_without_persistence_nvml_is_mostly_closed_even_for_the_probe(driver, proc, start_node):
    proc.add(11), proc.add(12)
    driver.set(card(0, persistence=0), card(1, persistence=0, processes=[process(11), process(12)]), start_ms=150)
    driver.set_cupy(model={"tenants": 2})
    exporter = start_node(*QUICK, "--stale-after", "1s")

    def sampled(scrape):
        return bool(scrape.series("probe_slowdown_ratio"))

    exporter.until(sampled, True, timeout=200)
    times = [float(event[2]) for event in driver.events("nvmlInit", "nvmlShutdown")]
    spans = [end - start for start, end in pairwise(times)]
    # A slow machine only makes the rests longer.
    assert len(spans) >= 6 and all(rest >= 9 * read for read, rest in zip(spans[::2], spans[1::2], strict=False))


def test_values_last_through_the_rest(driver, start_node):
    driver.set(card(persistence=0), start_ms=2000)
    exporter = start_node("--stale-after", "100ms", "--disable", "cuda")
    with pytest.raises(AssertionError):
        exporter.until(lambda scrape: scrape.value("device_power_watts"), None, timeout=2)


def test_doctor_names_the_fix_for_persistence_mode(driver, proc):
    driver.set(card(persistence=0))
    status, detail = doctor(driver, proc)["persistence mode"]
    assert status == "failed" and "nvidia-persistenced" in detail
    driver.set(card(persistence=1))
    assert doctor(driver, proc, expect=0)["persistence mode"][0] == "ok"


def test_a_card_that_our_read_started_is_not_busy(driver):
    hidden_tenant = card(1, persistence=0, busy=100, used=GIB)
    driver.set(card(0, persistence=0, busy_at_start=100), hidden_tenant)
    assert [each["utilization_ratio"] for each in report("info", env=driver.environment)["devices"]] == [0, 1]


@pytest.mark.parametrize(
    "changes",
    [{"busy": 100}, {"busy_at_start": 100, "used": GIB // 2}, {"busy_at_start": 40, "persistence": 0}],
    ids=["empty", "with the driver's reserve counted as used", "with no persistence"],
)
def test_selftest_accepts_a_card_that_only_looks_busy_as_it_starts(driver, changes):
    driver.set(card(**changes))
    driver.set_cupy(context="error")
    assert "out of memory" in run("selftest", env=driver.environment, expect=1).stderr


def test_selftest_still_refuses_a_tenant_that_the_driver_hides(driver):
    driver.set(card(busy=100, used=GIB // 2, persistence=0))
    assert "100% busy" in run("selftest", env=driver.environment, expect=1).stderr and not driver.events("context")


@pytest.mark.parametrize("late", [uuid(2, "MIG"), f"MIG-{uuid(0)}/2/0", "nvidia0/gi2"])
def test_mig_devices_made_after_we_started_withdraw_the_layout(kubelet, driver, proc, start_node, tmp_path, late):
    room = [{"name": "MIG 1g.10gb", "room": 4}]
    driver.set(mig_card(0, mig(1, "3g.40gb"), profiles=room))
    kubelet.set([uuid(1, "MIG")])
    exporter = start_node()

    def layout(scrape):
        names = ("node_hidden_mig_devices", "device_mig_uncarved_slices", "device_mig_creatable_instances")
        return tuple(map(scrape.value, names))

    exporter.until(layout, (0, 4, 4))
    kubelet.set([uuid(1, "MIG"), late], {"a": [late]})
    # One read of the kubelet is two calls, and the change can fall between them.
    scrape = exporter.until(lambda scrape: scrape.by("pod_device_held_units", "pod"), {"a": 1})
    assert layout(scrape) == (1, None, None)
    eventually(lambda: exporter.warnings("recreate the exporter's pod"))
    if late == uuid(2, "MIG"):
        assert "recreate the exporter" in exporter.get("/").data.decode()
        assert "recreate the exporter" in doctor(driver, proc, kubelet.path)["MIG visibility"][1]
        assert "recreate the exporter" in run("info", "--kubelet-socket", kubelet.path, env=driver.environment).stderr
        assert_scrape_alerts(tmp_path, scrape, "GpusliceMigDevicesHidden")
    driver.set(mig_card(0, mig(1, "3g.40gb"), mig(2, "2g.20gb"), profiles=room))
    exporter.until(layout, (0, 2, 4))
    assert len(exporter.warnings()) == 1


def test_each_mig_device_tells_its_own_compute_mode(driver, start_node):
    driver.set(mig_card(0, mig(1, "3g.40gb", compute_mode=3), mig(2, "3g.40gb", compute_mode=0)))
    scrape = start_node().scrape()
    assert scrape.by("device_exclusive", "uuid") == {uuid(1, "MIG"): 1, uuid(2, "MIG"): 0}
    assert scrape.labels("probe_state", uuid=uuid(1, "MIG"))["state"] == "exclusive"
    assert scrape.value("source_errors_total", source="nvml") == 0


def test_gpm_samples_are_a_second_apart_and_serve_several_reads(driver, start_node):
    driver.set(mig_card(0, mig(1, "3g.40gb", gpm_busy=35), gpm=1))
    assert start_node().after_polls("nvml", 3).value("device_utilization_ratio") == 0.35
    windows = [float(event[2]) for event in driver.events("gpmWindow")]
    assert min(windows) >= 1 and len(windows) < len(driver.events("nvmlShutdown"))


def test_a_transcoder_is_not_idle(cluster, kubelet, driver, proc, start_node, tmp_path):
    cluster.create(node("gpu-0", 2))
    for pid, name in ((11, "encodes"), (12, "decodes")):
        proc.add(pid, cluster.create(pod(name, 1, "gpu-0")))
    kubelet.set(replicas(uuid(0), 2), {"encodes": [f"{uuid(0)}::0"], "decodes": [f"{uuid(0)}::1"]})
    driver.set(card(encoder=42, decoder=9, processes=[process(11, encoder=42), process(12, busy=2, decoder=9)]))
    exporter = start_node()
    scrape = exporter.scrape()
    assert scrape.by("pod_device_utilization_ratio", "pod") == {"encodes": 0.42, "decodes": 0.09}
    assert [scrape.value(f"device_{name}utilization_ratio") for name in ("", "encoder_", "decoder_")] == [0, 0.42, 0.09]
    assert_scrape_alerts(tmp_path, scrape)


def test_a_pid_that_repeats_in_one_list_adds_up(cluster, driver, proc, start_node):
    cluster.create(node("gpu-0", 4))
    proc.add(11, cluster.create(pod("sandbox", 1, "gpu-0")))
    driver.set(card(processes=[process(11, 1, busy=20), process(11, 2, busy=30, lists="compute graphics")]))
    scrape = start_node().scrape()
    assert (scrape.value("pod_device_memory_used_bytes"), scrape.value("pod_device_utilization_ratio")) == (
        3 * GIB,
        0.5,
    )


def test_a_pid_sampled_at_two_moments_reads_their_mean(cluster, driver, proc, start_node):
    cluster.create(node("gpu-0", 4))
    proc.add(11, cluster.create(pod("bursty", 1, "gpu-0")))
    driver.set(card(processes=[process(11, busy=20), process(11, busy=80, moment=1)]))
    assert start_node().scrape().value("pod_device_utilization_ratio") == 0.5


def test_each_sign_of_sickness_is_a_reason(driver, start_node):
    signs = {
        "reset": {"recovery_action": 1},
        "reboot": {"recovery_action": 2},
        "drain_p2p": {"recovery_action": 3},
        "drain_and_reset": {"recovery_action": 4},
        "bus_reset": {"recovery_action": 6},
        "other": {"recovery_action": 99},
        "uncorrectable_ecc": {"uncorrectable_errors": 2**32},
        "row_remap_pending": {"remap_pending": 1},
        "row_remap_failed": {"remap_failed": 1},
        "page_retirement_pending": {"retirement_pending": 1},
    }
    sick = [card(number, **HEALTHY | sign) for number, sign in enumerate(signs.values())]
    old_driver = card(10, fail={"nvmlDeviceGetTemperature": gpu.RESET_REQUIRED})
    partitioned = mig_card(11, mig(1, "3g.40gb"), recovery_action=1)
    mended = card(12, **HEALTHY, lifetime_uncorrectable_errors=5)
    driver.set(*sick, old_driver, partitioned, mended, card(13))
    exporter = start_node()
    assert exporter.scrape().by("device_needs_recovery", "uuid", "reason") == {
        **{(uuid(number), reason): 1 for number, reason in enumerate(signs)},
        **{(each, "reset"): 1 for each in (uuid(10), uuid(11), uuid(1, "MIG"))},
    }
    devices = report("info", env=driver.environment)["devices"]
    assert [device.get("needs_recovery") for device in (devices[0], *devices[-2:])] == [["reset"], [], None]
    driver.set(*(card(number, **HEALTHY) for number in range(14)))
    exporter.until(lambda scrape: scrape.series("device_needs_recovery"), [])


@pytest.mark.parametrize("withdrawn", range(2))
def test_a_card_that_lost_one_replica_raises_the_alert(cluster, kubelet, driver, start_node, tmp_path, withdrawn):
    ids = replicas(uuid(0), 2) + replicas(uuid(1), 2)
    cluster.create(node("gpu-0", 4, allocatable={GPU: 3}))
    kubelet.set([each for each in ids if each != ids[withdrawn]])
    driver.set(card(0), card(1))
    assert_scrape_alerts(tmp_path, start_node().scrape(), "GpuSickCardTakesPods", "GpuUnitsNotAllocatable")

"""Devices, through the real pynvml and child processes, on stand-in driver libraries."""

import ctypes
import ctypes.util
import os
import signal
import socket
from pathlib import Path

import pytest

from tests.support import driver as gpu
from tests.support.driver import GIB, ORIN, card, cuda_device, mig, mig_card, process, uuid
from tests.support.exporters import report, run
from tests.support.monitoring import assert_scrape_alerts
from tests.support.objects import node, pod
from tests.support.processes import is_running
from tests.support.waiting import eventually, until_equal

no_real_driver = pytest.mark.skipif(bool(ctypes.util.find_library("nvidia-ml")), reason="this machine has a driver")


def test_every_property_and_reading(driver, start_node):
    driver.set(card(used=3 * GIB, reserved=GIB, busy=63, memory_busy=20, throttle=0x4 | 0x40))
    exporter = start_node()
    scrape = exporter.scrape()
    assert scrape.labels("device_info") == {
        "node": "gpu-0",
        "uuid": uuid(0),
        "index": "0",
        "product": "NVIDIA A10",
        "kind": "gpu",
        "pci_bus_id": "00000000:01:00.0",
        "compute_capability": "8.6",
    }
    assert scrape.labels("node_driver_info") == {"node": "gpu-0", "driver_version": "580.95.05", "cuda_version": "13.0"}
    expected = {
        "memory_total_bytes": 24 * GIB,
        "memory_used_bytes": 3 * GIB,
        "memory_free_bytes": 20 * GIB,
        "utilization_ratio": 0.63,
        "memory_utilization_ratio": 0.2,
        "temperature_celsius": 41,
        "sm_clock_hertz": 1410e6,
        "max_sm_clock_hertz": 1695e6,
        "memory_clock_hertz": 6251e6,
        "power_watts": 61.5,
        "power_limit_watts": 150,
        "integrated": 0,
        "multiprocessors": 72,
        "copy_engines": 2,
        "threads_per_multiprocessor": 1536,
        "registers_per_multiprocessor": 65536,
        "l2_cache_bytes": 6 * 2**20,
        "shared_memory_per_multiprocessor_bytes": 102400,
        "concurrent_kernels": 1,
        "managed_memory": 1,
        "vgpu_licensed": None,
        "tenants": None,
    }
    assert {name: scrape.value(f"device_{name}") for name in expected} == expected
    assert {why for why, active in scrape.by("device_throttled", "reason").items() if active} == {
        "power_cap",
        "hardware_thermal",
    }
    assert scrape.by("source_up", "source") == {"nvml": 1, "cuda": 1}
    maps = Path(f"/proc/{exporter.process.pid}/maps").read_text()
    assert "libnvidia-ml" not in maps and "libcuda" not in maps and not driver.events("context")


def test_an_old_driver_and_unsupported_values(driver, start_node):
    newer = ["GetMemoryInfo_v2", "GetCurrentClocksEventReasons", "GetComputeRunningProcesses_v3"]
    old = card(milliwatts=None, used=GIB, throttle=1, processes=[process(os.getpid())])
    driver.set(
        {**old, "fail": {f"nvmlDevice{name}": gpu.FUNCTION_NOT_FOUND for name in newer}},
        cuda_devices=[cuda_device(old, L2_CACHE_SIZE=None)],
    )
    scrape = start_node().scrape()
    assert (scrape.value("device_memory_used_bytes"), scrape.value("device_throttled", reason="idle")) == (GIB, 1)
    assert scrape.value("device_host_memory_used_bytes") == GIB
    assert scrape.value("device_power_watts") is scrape.value("device_l2_cache_bytes") is None
    assert scrape.value("source_errors_total", source="nvml") == 0


def test_one_failing_call_costs_one_series_and_one_log_line(driver, start_node):
    driver.set(card(0, fail={"nvmlDeviceGetTemperature": gpu.UNKNOWN_ERROR}), card(1))
    exporter = start_node()
    scrape = exporter.until(lambda scrape: scrape.value("source_errors_total", source="nvml") >= 3, True)
    assert (
        list(scrape.by("device_temperature_celsius", "uuid")) == [uuid(1)]
        and len(scrape.series("device_power_watts")) == 2
    )
    assert scrape.value("source_up", source="nvml") == 1 and len(exporter.warnings()) == 1


def test_gpm_gives_mig_utilisation_and_context_switches(driver, start_node):
    whole = card(0, gpm=1, busy=80, gpm_busy=70, switches_per_second=500, switching_percent=2)
    partitioned = mig_card(1, mig(1, "3g.40gb", gpm_busy=35), mig(2, "1g.10gb", gpm_busy=0), gpm=1)
    driver.set(whole, partitioned)
    exporter = start_node()
    utilization = {uuid(0): 0.8, uuid(1, "MIG"): 0.35, uuid(2, "MIG"): 0}
    scrape = exporter.until(
        lambda scrape: scrape.by("device_context_switch_rate_hertz", "uuid"), {uuid(0): pytest.approx(500, rel=0.05)}
    )
    assert scrape.by("device_utilization_ratio", "uuid") == utilization
    assert scrape.by("device_context_switch_time_ratio", "uuid") == {uuid(0): 0.02}
    assert len(scrape.series("device_l2_cache_bytes")) == 3
    driver.set(whole, partitioned, gpm_max_metric=100)
    scrape = exporter.until(lambda scrape: scrape.series("device_context_switch_rate_hertz"), [])
    assert scrape.by("device_utilization_ratio", "uuid") == utilization
    until_equal(lambda: len(driver.events("gpmAlloc")) - len(driver.events("gpmFree")), 0)


def test_repartitioning_leaves_no_series_of_the_old_devices(driver, start_node):
    driver.set(mig_card(0, *(mig(number, "1g.10gb") for number in range(7))))
    exporter = start_node()
    assert len(exporter.scrape().series("device_info", kind="mig")) == 7
    driver.set(mig_card(0, mig(0, "1g.10gb"), mig(1, "1g.10gb", fail={"all": gpu.INVALID_ARGUMENT})))
    midway = exporter.until(lambda scrape: len(scrape.series("device_info", kind="mig")), 1)
    assert midway.value("source_up", source="nvml") == 1 and midway.value("device_mig_uncarved_slices") is None
    driver.set(mig_card(0, mig(10, "3g.40gb"), None, mig(11, "3g.40gb")))
    scrape = exporter.until(lambda scrape: scrape.value("device_mig_uncarved_slices"), 1)
    assert {own["uuid"] for series in scrape.samples.values() for own, _ in series if "uuid" in own} == {
        uuid(0),
        uuid(10, "MIG"),
        uuid(11, "MIG"),
    }


def test_losing_access_to_the_driver_is_not_taken_for_a_lost_card(cluster, driver, start_node, tmp_path):
    cluster.create(node("gpu-0"))
    driver.set(card())
    exporter = start_node("--stale-after", "2s")
    exporter.until(lambda scrape: scrape.value("device_lost"), 0)
    driver.set(card(), fail={"nvmlInit": gpu.UNKNOWN_ERROR})
    cluster.create(pod("a", 2, "gpu-0"))
    scrape = exporter.until(
        lambda scrape: (scrape.value("device_power_watts"), scrape.value("node_held_units")), (None, 2)
    )
    assert scrape.labels("source_down_info", source="nvml")["reason"] == "lost_access" and not scrape.series(
        "device_lost"
    )
    assert len(exporter.warnings("recreate the exporter's pod")) == 1
    assert_scrape_alerts(tmp_path, scrape, "GpusliceSourceDown")
    driver.set(card())
    exporter.until(lambda scrape: scrape.value("device_power_watts"), 61.5)


@no_real_driver
def test_a_node_that_never_had_a_driver_or_cluster_serves_and_raises_no_alert(start, tmp_path):
    exporter = start("node", "--interval", "100ms").ready()
    scrape = exporter.until(lambda scrape: scrape.value("source_errors_total", source="nvml") > 5, True)
    assert scrape.by("source_down_info", "source", "reason", node=socket.gethostname()).keys() == {
        (name, "missing") for name in ("kubelet", "nvml", "cuda")
    }
    assert not scrape.series("source_last_success_timestamp_seconds") and len(exporter.warnings()) == 3
    assert exporter.get("/healthz").status == 200
    assert_scrape_alerts(tmp_path, scrape)


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_nvml_is_read_again_after_a_call_that_never_returns(driver, start_node, fault):
    driver.set(card())
    exporter = start_node("--driver-timeout", "2s", "--stale-after", "1s")
    exporter.until(lambda scrape: scrape.value("device_power_watts"), 61.5)
    driver.set(card(fail={"nvmlDeviceGetPowerUsage": fault}))
    exporter.until(lambda scrape: scrape.value("source_errors_total", source="nvml") >= 3, True)
    exporter.until(
        lambda scrape: (scrape.value("source_up", source="nvml"), scrape.value("device_power_watts")), (0, None)
    )
    assert sum(is_running(int(pid)) for pid in {event[0] for event in driver.events("nvmlInit")}) <= 1
    driver.set(card())
    exporter.until(lambda scrape: scrape.value("device_power_watts"), 61.5)


def test_scrapes_go_on_while_a_call_hangs(driver, start_node):
    driver.set(card())
    exporter = start_node("--driver-timeout", "24h", "--stale-after", "1s")
    driver.set(card(fail={"nvmlDeviceGetPowerUsage": "hang"}))
    eventually(lambda: driver.events("hang"))
    scrape = exporter.until(lambda scrape: scrape.value("device_power_watts"), None)
    assert scrape.labels("source_down_info", source="nvml")["reason"] == "timeout"


def test_a_child_that_cannot_be_reaped_gets_no_successor(driver, start_node):
    driver.set(card())
    exporter = start_node("--driver-timeout", "2s")
    [child] = exporter.children("gpuslice-nvml")
    # Until its tracer waits for it, a killed process does not end for its parent, just as one stuck in the driver.
    ptrace_seize = 0x4206
    assert ctypes.CDLL(None).ptrace(ptrace_seize, child, None, None) == 0
    os.kill(child, signal.SIGKILL)
    exporter.until(lambda scrape: scrape.value("source_errors_total", source="nvml") >= 5, True)
    assert not exporter.children("gpuslice-nvml") and exporter.warnings("cannot be killed")
    os.waitpid(child, 0)
    exporter.until(lambda scrape: scrape.value("source_up", source="nvml"), 1)


JUNK = card(uuid="junk", name="Orin (nvgpu)", total=1, busy=7, celsius=0, processes=[], compute_mode=3)
GB10 = card(name="NVIDIA GB10", total=None, busy=40)


@pytest.mark.parametrize(
    ("cards", "cuda", "faults", "busy"),
    [
        ([], [ORIN], {"nvmlInit": gpu.DRIVER_NOT_LOADED}, None),
        ([JUNK], [ORIN], {}, None),
        ([GB10], [cuda_device(GB10, INTEGRATED=1, COMPUTE_CAPABILITY_MAJOR=12)], {}, 0.4),
        ([GB10], [], {}, 0.4),
    ],
    ids=["no NVML", "junk NVML", "GB10", "GB10 with no CUDA"],
)
def test_an_integrated_gpu_reports_the_hosts_memory(driver, proc, start_node, cards, cuda, faults, busy):
    driver.set(*cards, cuda_devices=cuda, fail=faults)
    scrape = start_node().scrape()
    assert scrape.by("device_info", "uuid", "kind") == {(uuid(0), "integrated"): 1}
    assert (scrape.value("device_memory_shared_with_host"), scrape.value("device_utilization_ratio")) == (1, busy)
    memory = [scrape.value(f"device_memory_{kind}_bytes") / GIB for kind in ("total", "free")]
    assert memory == pytest.approx([15.3, 1.8])


def test_nothing_holds_the_driver_between_samples(driver, start_node):
    driver.set(card(0), card(1, fail={"all": gpu.GPU_IS_LOST}))
    start_node("--interval", "24h")
    assert [event[1] for event in driver.events("nvmlInit", "nvmlShutdown")] == ["nvmlInit", "nvmlShutdown"]
    assert [is_running(int(event[0])) for event in driver.events("cuInit")] == [False]


def test_info_prints_the_properties_and_makes_no_context(driver, proc):
    driver.set(cuda_devices=[ORIN], fail={"nvmlInit": gpu.DRIVER_NOT_LOADED})
    lines = run("info", "--path.procfs", proc.folder, env=driver.environment).stdout.splitlines()
    assert lines[1] == f"Device 0: Orin ({uuid(0)})"
    assert {line[:27].strip(): line[27:] for line in lines[2:]} == {
        "Kind": "integrated",
        "Compute capability": "8.7",
        "Integrated": "yes",
        "SMs": "8",
        "Threads per SM": "1536",
        "Registers per SM": "65536",
        "Shared memory per SM": "164 KiB",
        "L2 cache": "2 MiB",
        "Copy engines": "2",
        "Concurrent kernels": "yes",
        "Managed memory": "yes",
        "Total memory": "15.3 GiB",
        "Free memory": "1.8 GiB",
        "Memory shared with host": "yes",
    }
    driver.set(card(used=4 * GIB))
    assert report("info", env=driver.environment)["devices"][0]["memory_free_bytes"] == 20 * GIB
    assert not driver.events("context", "import")


@no_real_driver
@pytest.mark.parametrize("command", ["info", "load", "selftest"])
def test_with_no_gpu_commands_say_so(command):
    error = run(command, expect=1).stderr
    assert error.startswith("error: no NVIDIA GPU found") and error.count("\n") == 1

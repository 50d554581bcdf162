from tests.support import driver as gpu
from tests.support.driver import ORIN, card
from tests.support.exporters import report, run
from tests.support.objects import node


def examine(*flags, **options):
    return {
        check["name"]: (check["status"], check["detail"]) for check in report("doctor", *flags, **options)["checks"]
    }


def test_a_healthy_node_passes_with_no_context(cluster, kubelet, driver, proc):
    cluster.create(node("gpu-0"))
    driver.set(card())
    wiring = [
        "--node-name",
        "gpu-0",
        "--kubeconfig",
        cluster.kubeconfig,
        "--kubelet-socket",
        kubelet.path,
        "--path.procfs",
        proc.folder,
    ]
    checks = examine(*wiring, env=driver.environment)
    assert {status for status, _ in checks.values()} == {"ok"} and not driver.events("context")
    assert {
        "API server",
        "watch pods",
        "node name",
        "kubelet socket",
        "driver (NVML)",
        "CUDA",
        "PID visibility",
    } <= checks.keys()


def test_each_failure_names_its_fix(cluster, driver, proc):
    driver.set(fail={"nvmlInit": 12})
    driver.set_cupy(**{"import": "absent"})
    proc.set_host_pid(False)
    kubeconfig = cluster.write_kubeconfig("doctor", token=cluster.account("doctor", "nodes"))
    checks = examine(
        "--node-name",
        "typo",
        "--kubeconfig",
        kubeconfig,
        "--path.procfs",
        proc.folder,
        env=driver.environment,
        expect=1,
    )
    fixes = {
        "list pods": "ClusterRole",
        "watch pods": "ClusterRole",
        "node name": "--node-name",
        "kubelet socket": "kubeletPath",
        "driver (NVML)": "runtimeClassName",
        "CUDA": "nvidia-smi",
        "CuPy": "cuda12",
        "PID visibility": "hostPID",
    }
    for name, fix in fixes.items():
        assert checks[name][0] == "failed" and fix in checks[name][1], name
    assert checks["watch nodes"][0] == "ok"


def test_a_bare_jetson_is_healthy_and_the_cluster_exporter_needs_a_cluster(driver, proc):
    driver.set(cuda_devices=[ORIN], fail={"nvmlInit": gpu.DRIVER_NOT_LOADED})
    checks = examine("--kubelet-socket", "", "--path.procfs", proc.folder, env=driver.environment)
    assert [name for name, (status, _) in checks.items() if status == "skipped"] == [
        "API server",
        "kubelet socket",
        "driver (NVML)",
    ]
    assert "--kubeconfig" in run("doctor", "--for", "cluster", expect=1).stdout

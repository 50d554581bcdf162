"""The node exporter with 8 cards of 50 replicas and 110 pods: a real API server, and the tests' stand-in driver.

python -m benchmarks.node
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cpu_seconds, fetch, in_words, mebibytes, quantile, seconds
from benchmarks.workload import padded_pod
from tests.support.control_plane import ControlPlane
from tests.support.driver import KERNELS, Driver, Proc, build_libraries, card, process, uuid
from tests.support.exporters import GPUSLICE, Exporter
from tests.support.kubelet import KubeletSocket, replicas
from tests.support.objects import node
from tests.support.programs import ROOT

_WINDOW = 120
_PEAK = "; print([line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1])"


def _worker_mebibytes():
    """The real CuPy, imported, with the kernels compiled. A context needs a GPU, so it is not in this."""
    script = (ROOT / "tests/support/compile_kernels.py").read_text().rstrip() + _PEAK
    done = subprocess.run([sys.executable, "-c", script, KERNELS, "90"], check=True, capture_output=True, text=True)
    return int(done.stdout.split()[-1]) / 1024


def _measure(plane, folder, program):
    driver, proc = Driver(folder / "gpu", build_libraries()), Proc(folder / "proc")
    kubelet = KubeletSocket(folder / "kubelet.sock").start()
    plane.create(node("gpu-0", 400))
    for number in range(110):
        proc.add(1000 + number, plane.create(padded_pod(f"pod-{number}", 100, 100, 1, "gpu-0")))
    ids = [each for number in range(8) for each in replicas(uuid(number), 50)]
    kubelet.set(ids, {f"pod-{number}": [f"{uuid(number % 8)}::{number // 8}"] for number in range(110)})

    def read_anew(busy):
        driver.set(
            *(
                card(n, busy=busy, processes=[process(1000 + pid, 1, busy) for pid in range(n, 110, 8)])
                for n in range(8)
            )
        )

    read_anew(1)
    flags = [
        "--node-name=gpu-0",
        f"--kubelet-socket={kubelet.path}",
        f"--path.procfs={proc.folder}",
        "--probe-settle=1s",
    ]
    environment = {**plane.environment, **driver.environment}
    exporter = Exporter(["node", *flags], folder / "node.log", environment, program).ready()
    scrape = exporter.until(lambda scrape: len(scrape.series("probe_stretch_ratio")), 8)
    pids = [exporter.process.pid, *exporter.children("gpuslice-nvml")]
    spent = [cpu_seconds(pid) for pid in pids]
    for tick in range(_WINDOW):
        time.sleep(1)
        read_anew(tick % 7 + 1)
        if tick % 15 == 0:
            fetch(exporter)
    shares = [(cpu_seconds(pid) - earlier) / _WINDOW for pid, earlier in zip(pids, spent, strict=True)]
    scrapes = []
    for _ in range(3000):  # They span several refreshes.
        scrapes.append(seconds(lambda: fetch(exporter)))
        time.sleep(0.005)
    labels = [own for samples in scrape.samples.values() for own, _ in samples]
    of_pods = sum("pod" in own or "pod_name" in own for own in labels)
    of_cards = sum("uuid" in own and "pod" not in own for own in labels)
    peaks = [mebibytes(pid) for pid in pids]
    exit_seconds = seconds(lambda: exporter.process.terminate() or exporter.process.wait())
    kubelet.stop()
    return {
        "CPU (% of a core)": sum(shares) * 100,
        "scrape, 99th percentile (ms)": quantile(scrapes, 0.99) * 1000,
        "series": len(labels),
        "series a card": of_cards / 8,
        "series a pod": of_pods / 110,
        "serving peak (MiB)": peaks[0],
        "peak with the NVML child (MiB)": sum(peaks),
        "SIGTERM to exit (s)": exit_seconds,
    }


def measure(program=GPUSLICE):
    with (
        tempfile.TemporaryDirectory() as scratch,
        ControlPlane(Path(scratch), scheduler=False, controllers=False) as plane,
    ):
        return _measure(plane, Path(scratch), program)


def main():
    print(in_words(measure()))
    print(f"a probe worker before its context: {_worker_mebibytes():.0f} MiB")


if __name__ == "__main__":
    main()

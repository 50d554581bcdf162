"""`python -m tests.support.sandbox COMMAND...` runs a command in namespaces where a kubelet can do no harm.

Outside them a kubelet rewrites the machine's sysctls, and its sockets are the machine's default ones.
"""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.programs import search_path

HOSTNAME = "gpuslice-e2e"
NODE_IP = "10.200.0.1"  # The kubelet refuses a loopback address. This one exists only inside.
_WANTED_SYSCTLS = {"vm/overcommit_memory": 1, "vm/panic_on_oom": 0, "kernel/panic": 10, "kernel/panic_on_oops": 1}
MEMORY_CGROUP = Path("/sys/fs/cgroup/memory")


def is_inside():
    return socket.gethostname() == HOSTNAME and b"tests.support.sandbox" in Path("/proc/1/cmdline").read_bytes()


def _run(*command):
    subprocess.run(list(map(str, command)), check=True)


def _isolate(scratch):
    socket.sethostname(HOSTNAME)
    _run("ip", "link", "set", "lo", "up")
    _run("ip", "address", "add", f"{NODE_IP}/32", "dev", "lo")
    for name in ("lib", "log"):
        (scratch / name).mkdir()
        _run("mount", "--bind", scratch / name, f"/var/{name}")
    _run("mount", "-t", "tmpfs", "none", "/run")
    _run("mount", "--bind", "/proc/sys", "/proc/sys")
    _run("mount", "-o", "remount,bind,ro", "/proc/sys")
    for name, value in _WANTED_SYSCTLS.items():
        stub = scratch / name.replace("/", ".")
        stub.write_text(f"{value}\n")
        _run("mount", "--bind", stub, f"/proc/sys/{name}")
    if MEMORY_CGROUP.exists():
        _run("mount", "-o", "remount,bind,ro", MEMORY_CGROUP)  # Pods stay under the caller's memory limit.
    _run("mount", "--make-rshared", "/")


def _be_init(scratch, command):
    _isolate(Path(scratch))
    child = os.spawnv(os.P_NOWAIT, command[0], command)
    while True:
        pid, status = os.wait()
        if pid == child:
            return os.waitstatus_to_exitcode(status)


def _enter(command):
    if os.geteuid() != 0:
        sys.exit("These tests run a real kubelet, which needs root: sudo -E make e2e")
    os.environ["PATH"] = search_path()
    namespaces = ["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with tempfile.TemporaryDirectory(prefix="gpuslice-e2e-") as scratch:
        status = subprocess.call(["unshare", *namespaces, sys.executable, "-m", __spec__.name, scratch, *command])
    # rmdir takes only empty cgroups, so nobody else's pods are touched.
    for cgroup in sorted(Path("/sys/fs/cgroup").glob("*/k8s.io/**"), reverse=True):
        with suppress(OSError):
            cgroup.rmdir()
    return status


if __name__ == "__main__":
    # As the first process of a container the launcher also has id 1, so the namespace's own mark is checked too.
    launched = os.getpid() == 1 and Path(sys.argv[1]).name.startswith("gpuslice-e2e-")
    sys.exit(_be_init(sys.argv[1], sys.argv[2:]) if launched else _enter(sys.argv[1:]))

"""What /proc says of processes and the host's memory."""

import os
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from gpuslice.model.devices import MPS_COMMAND, HostReading, Memory, ProcessOrigin

_INITIAL_PID_NAMESPACE = "pid:[4026531836]"
_NODE_DAEMONS = {"kubelet", "kubelite", "containerd", "crio", "dockerd", "k3s-server", "k3s-agent"}

# The systemd driver writes a UID's dashes as underscores, and a static pod's has none.
_POD = re.compile(r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?![0-9a-f])")
_CONTAINER = re.compile(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")


@lru_cache(maxsize=1024)
def parse_cgroup(text: str) -> tuple[str, str]:
    """The pod UID and container id in a cgroup file, each empty if absent.

    The last of each counts, since a node that is itself a container, as in kind, puts its own id first.
    """
    found = [(_POD.findall(line), _CONTAINER.findall(line)) for line in text.splitlines()]
    pods, containers = max(found, key=lambda ids: (len(ids[0]), len(ids[1])), default=([], []))
    return pods[-1].replace("_", "-") if pods else "", containers[-1] if containers else ""


class Procfs:
    def __init__(self, root: str = "/proc") -> None:
        self._root = Path(root)

    def origin(self, pid: int) -> ProcessOrigin | None:
        command, cgroup = self._read(f"{pid}/comm"), self._read(f"{pid}/cgroup")
        return None if command is None or cgroup is None else ProcessOrigin(command.strip(), *parse_cgroup(cgroup))

    def resident_bytes(self, pid: int) -> int | None:
        return self._status_bytes(pid, "VmRSS")

    def peak_bytes(self, pid: int) -> int | None:
        return self._status_bytes(pid, "VmHWM")

    def descriptors(self, pid: int) -> int | None:
        try:
            return len(list((self._root / f"{pid}/fd").iterdir()))
        except OSError:
            return None

    def _status_bytes(self, pid: int, field: str) -> int | None:
        match = re.search(rf"^{field}:\s+(\d+) kB", self._read(f"{pid}/status") or "", re.MULTILINE)
        return int(match[1]) * 1024 if match else None

    def host(self, *, integrated: bool) -> HostReading:
        if not integrated:
            return HostReading(self.sees_host_processes)
        return HostReading(self.sees_host_processes, self._memory(), MPS_COMMAND in self._commands())

    @cached_property
    def sees_host_processes(self) -> bool:
        try:
            if str((self._root / "self/ns/pid").readlink()) == _INITIAL_PID_NAMESPACE:
                return True
        except OSError:
            pass
        # A node that is itself a container has a namespace of its own, and all its pods are within it.
        return any(command in _NODE_DAEMONS for command in self._commands())

    def _commands(self) -> Iterator[str]:
        try:
            pids = [entry.name for entry in os.scandir(self._root) if entry.name.isdecimal()]
        except OSError:
            return
        for pid in pids:
            yield (self._read(f"{pid}/comm") or "").strip()

    def _memory(self) -> Memory | None:
        sizes = dict(re.findall(r"^(MemTotal|MemAvailable): +(\d+) kB", self._read("meminfo") or "", re.MULTILINE))
        if len(sizes) < 2:
            return None
        total, free = int(sizes["MemTotal"]) * 1024, int(sizes["MemAvailable"]) * 1024
        return Memory(total, total - free, free)

    def _read(self, name: str) -> str | None:
        try:
            with open(f"{self._root}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 - pathlib interns each name
                return file.read().decode(errors="replace")
        except OSError:
            return None

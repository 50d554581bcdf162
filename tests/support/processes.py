"""Starting programs, and ending only those."""

import ctypes
import signal
import socket
import subprocess
from pathlib import Path

from tests.support.programs import compile_library

_libc = ctypes.CDLL(None)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Daemon:
    """A program with its output in a file. It dies with the tests."""

    def __init__(self, command, log, **options):
        self.command, self.log_path, self._options = [str(part) for part in command], Path(log), options
        self.start()

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: _libc.prctl(1, signal.SIGKILL),
                **self._options,
            )

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def assert_running(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command[0]} ended with {self.process.returncode}:\n{self.log[-3000:]}")

    def stop(self):
        self.process.kill()
        self.process.wait()


def children_of(pid):
    """The name of each living child, by process id."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, tail = stat.read_text().rpartition(") ")
        except OSError:
            continue
        if tail and int(tail.split()[1]) == pid and tail[0] != "Z":
            found[int(stat.parent.name)] = head.partition("(")[2]
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def status_of(pid, field):
    """A number from /proc/PID/status, such as Threads, or VmRSS in KiB."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def shifted_clock(folder, seconds):
    """An environment in which the wall clock is off by the seconds in folder/offset."""
    compile_library(Path(__file__).with_name("clock.cpp"), folder / "clock.so")
    (folder / "offset").write_text(str(seconds))
    return {"LD_PRELOAD": str(folder / "clock.so"), "CLOCK_OFFSET": str(folder / "offset")}

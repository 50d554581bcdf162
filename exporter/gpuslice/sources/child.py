"""Child processes for the driver's libraries, which can hang or crash. Both ends of the conversation are here."""

import ctypes
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from gpuslice.model.errors import Reason, SourceError

_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15

# Linux sends the parent-death signal when the spawning *thread* ends, so one lasting thread spawns every child.
_spawner = ThreadPoolExecutor(1, thread_name_prefix="spawner")
_children: "weakref.WeakSet[Child]" = weakref.WeakSet()
_children_lock = threading.Lock()


class _Failure(NamedTuple):
    message: str
    reason: Reason


class Child:
    """Runs `python -m module` when first called, and again after it was killed. One caller at a time."""

    def __init__(self, module: str, title: str, environment: Mapping[str, str] | None = None) -> None:
        self._module = module
        self._title = title
        self._environment = {**os.environ, **(environment or {})}
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None
        self._closed = False
        self._lock = threading.Lock()
        with _children_lock:
            _children.add(self)

    @property
    def pid(self) -> int | None:
        """None once the process is really gone."""
        process = self._process
        return process.pid if process and process.poll() is None else None

    def call(self, name: str, *arguments: Any, timeout: float) -> Any:
        channel = self._connect()
        try:
            channel.settimeout(timeout)
            channel.sendall(pickle.dumps((name, arguments)))
            with channel.makefile("rb") as replies:
                reply = pickle.load(replies)
        except TimeoutError:
            self.kill()
            message = f"{self._title} did not answer in {timeout:g}s and was killed; see dmesg for driver errors"
            raise SourceError(message, Reason.TIMEOUT) from None
        except (EOFError, OSError, pickle.UnpicklingError):
            self.kill()
            status = self._process.returncode if self._process else None
            how = signal.strsignal(-status) if status and status < 0 else f"exit status {status}"
            raise SourceError(f"{self._title} died ({how}); see dmesg for driver errors or an OOM kill") from None
        if isinstance(reply, _Failure):
            raise SourceError(*reply)
        return reply

    def kill(self, wait: float = 0.5) -> None:
        with self._lock:
            process, channel, self._socket = self._process, self._socket, None
        if channel:
            with suppress(OSError):
                channel.shutdown(socket.SHUT_RDWR)  # wakes a caller in another thread
            channel.close()
        if process:
            process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.wait(wait)

    def close(self, wait: float = 0.5) -> None:
        """Kill it for good."""
        self._closed = True
        self.kill(wait)

    def _connect(self) -> socket.socket:
        with self._lock:
            if self._closed:
                raise SourceError(f"{self._title} was stopped")
            if self._socket:
                return self._socket
            if self.pid:
                raise SourceError(
                    f"{self._title} is stuck in the driver and cannot be killed, so no other is started; "
                    "reset the GPU or reboot the node",
                    Reason.TIMEOUT,
                )
            try:
                self._socket = self._start()
            except (OSError, RuntimeError) as error:  # The latter is Python's word for a thread that cannot start.
                raise SourceError(f"cannot start {self._title}: {error}; check the container's limits") from None
            return self._socket

    def _start(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(ours)
            self._process = _spawner.submit(self._spawn, theirs).result()
            on_failure.pop_all()
        return ours

    def _spawn(self, channel: socket.socket) -> "subprocess.Popen[bytes]":
        # A job whose thread could not start stays in the queue. Its socket is closed by now, and Popen refuses that.
        descriptor = channel.fileno()
        return subprocess.Popen(
            [sys.executable, "-P", "-m", self._module, str(descriptor), str(os.getpid())],
            env=self._environment,
            pass_fds=[descriptor],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )


def close_children(spared_pid: int | None = None) -> None:
    with _children_lock:
        children = [child for child in _children if spared_pid is None or child.pid != spared_pid]
    for wait in (0, 1 / max(len(children), 1)):
        for child in children:
            child.close(wait)


def serve(process_name: str, calls: Mapping[str, Callable[..., Any]]) -> None:
    """The child's side: answer calls until the parent goes."""
    descriptor, parent = map(int, sys.argv[1:3])
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        libc.prctl(_PR_SET_NAME, process_name.encode())
    if os.getppid() != parent:
        return
    channel = socket.socket(fileno=descriptor)
    channel.setblocking(True)
    with suppress(EOFError, ConnectionError), channel.makefile("rb") as requests:
        while True:
            name, arguments = pickle.load(requests)
            try:
                reply = calls[name](*arguments)
            except SourceError as error:
                reply = _Failure(str(error), error.reason)
            except Exception as error:
                reply = _Failure(f"{type(error).__name__}: {' '.join(str(error).split())[:500]}", Reason.ERROR)
            channel.sendall(pickle.dumps(reply))

"""Stands in for CuPy, which needs a GPU. `spin` is the shipped kernel on a model GPU; `load` sleeps.

Copies of `load` announce themselves in a folder, so that they slow each other and the probe as tenants would.
"""

import json
import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import numpy
from round_robin import Model, RoundRobin

_FOLDER = Path(os.environ["FAKE_GPU"])
_queued = []


def _settings():
    return json.loads((_FOLDER / "cupy.json").read_text())


def _enter(event, detail=""):
    with (_FOLDER / "journal.txt").open("a") as journal:
        journal.write(f"{os.getpid()} {event} {detail or os.environ.get('CUDA_VISIBLE_DEVICES', '')}\n")
    while _settings().get(event) == "wait":
        time.sleep(0.02)
    fault = _settings().get(event)
    if fault == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(3600)
    elif fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "error":
        raise RuntimeError("cudaErrorMemoryAllocation: out of memory")
    elif fault == "absent":
        raise ModuleNotFoundError("No module named 'cupy'")


def _busy_copies():
    """A copy's mark is the time at which its round ends."""
    return sum(mark.stat().st_mtime > time.time() - 0.03 for mark in _FOLDER.glob("busy-*"))


class ndarray:
    def __init__(self, size, dtype):
        self.values = numpy.zeros(size, dtype)

    def get(self):
        return self.values.copy()


def empty(shape, dtype=float):
    return ndarray(shape, dtype)


class RawKernel:
    def __init__(self, code, name):
        assert f'extern "C" __global__ void {name}(' in code
        self._name = name

    def compile(self):
        _enter("context")

    def __call__(self, grid, block, args):
        out, *numbers = args
        assert all(type(number) is numpy.uint64 for number in numbers)
        _queued.append((self._name, grid, block, out, [int(number) for number in numbers]))


class Event:
    def __init__(self, block=False, disable_timing=False):
        assert block, "the wait would spin a CPU"

    def record(self):
        self._launches = _queued[:]
        _queued.clear()

    def synchronize(self):
        name, grid, block, out, numbers = self._launches[0]
        if name == "spin":
            assert (grid, block) == ((1,), (1,))
            _enter("spin")
            model = {"tenants": _busy_copies(), **_settings().get("model", {})}
            gpu = RoundRobin(Path(os.environ["FAKE_GPU_LIBRARIES"]) / "round_robin.so")
            out.values[:] = gpu.launch(Model(**model), len(out.values), numbers)
            return
        assert len(out.values) >= grid[0] * block[0]
        _enter("load", f"{len(self._launches)}x{grid[0]}x{block[0]}x{numbers[0]}")
        mark = _FOLDER / f"busy-{os.getpid()}"
        mark.touch()
        seconds = 0.02 * len(self._launches) * max(1, _busy_copies())
        os.utime(mark, (0, time.time() + seconds))
        time.sleep(seconds)


cuda = SimpleNamespace(Event=Event)
_enter("import")

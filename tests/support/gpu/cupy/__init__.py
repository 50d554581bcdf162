"""Stands in for CuPy, which needs a GPU. `spin` is the shipped kernel on a model GPU; `load` sleeps.

Copies of `load` announce themselves in a folder, so that they slow each other and the probe as tenants would. The
process's perf_counter shows the model's time, so what a load measures does not depend on how busy the host is.
"""

import json
import os
import signal
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy
from round_robin import Model, RoundRobin

_FOLDER = Path(os.environ["FAKE_GPU"])
_GPU = RoundRobin(Path(os.environ["FAKE_GPU_LIBRARIES"]) / "round_robin.so")
_SECONDS_A_STEP = 1e-7
_PIECE_SECONDS = 0.02
_queued = []
_clock = SimpleNamespace(now=0.0, unslept=0.0, slowdown=1.0)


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


def _tenants():
    """The model's fields for the copies that are busy. A mark has its copy's kernel length, and is touched often."""
    kernels = []
    for mark in _FOLDER.glob("busy-*"):
        with suppress(FileNotFoundError):
            if mark.stat().st_mtime > time.time() - 0.18:
                kernels.append(float(mark.read_text()))
    return {"tenants": len(kernels), "kernel_ns": max(kernels, default=1e30)}


@cache
def _slowdown(model):
    return _GPU.true_slowdown(model, 5)


def _work(seconds, kernel_seconds):
    """Sleeps in pieces, and before each asks the model how slow the copies of that moment make one another."""
    while seconds > 1e-9:
        if not _clock.unslept:
            draft = _FOLDER / f"draft-{os.getpid()}"
            draft.write_text(str(kernel_seconds * 1e9))
            draft.rename(_FOLDER / f"busy-{os.getpid()}")
            _clock.slowdown = _slowdown(Model(**_settings().get("model", {}) | _tenants()))
        taken = min(_PIECE_SECONDS, seconds * _clock.slowdown)
        seconds -= taken / _clock.slowdown
        _clock.now += taken
        _clock.unslept += taken
        if _clock.unslept >= _PIECE_SECONDS:
            time.sleep(_clock.unslept)
            _clock.unslept = 0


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
        (_FOLDER / f"context-{os.getpid()}").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))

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
            model = Model(**_tenants() | _settings().get("model", {}))
            out.values[:] = _GPU.launch(model, len(out.values), numbers)
            _clock.now += int(out.values[0]) / 1e9
            return
        assert len(out.values) >= grid[0] * block[0]
        kernel_seconds = numbers[0] * _SECONDS_A_STEP
        if kernel_seconds > 0.001:  # Short kernels would flood the journal.
            _enter("load", f"{len(self._launches)}x{grid[0]}x{block[0]}x{numbers[0]}")
        _work(len(self._launches) * kernel_seconds, kernel_seconds)


cuda = SimpleNamespace(Event=Event)
time.perf_counter = lambda: _clock.now
_enter("import")

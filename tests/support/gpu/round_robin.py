"""Python's side of round_robin.cpp. The stand-in CuPy uses it too, so it imports only the standard library."""

import ctypes
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Model:
    slice_ns: float = 2e6
    switch_ns: float = 25e3
    tenants: int = 0
    duty: float = 1.0
    burst_ns: float = 200e6
    batch_ns: float = 1700
    tick_ns: float = 1000
    gigahertz: float = 1.4
    launch_ns: float = 10e3
    seed: int = 0
    kernel_ns: float = 1e30


class RoundRobin:
    def __init__(self, library):
        self._library = ctypes.CDLL(str(library))
        self._library.true_slowdown.restype = ctypes.c_double

    def launch(self, model, size, arguments):
        """The kernel's output. Writing past its end fails."""
        out = (ctypes.c_uint64 * (size + 8))()
        self._library.launch(_doubles(model), out, (ctypes.c_uint64 * len(arguments))(*arguments))
        assert not any(out[size:]), "the kernel wrote past its buffer"
        return out[:size]

    def true_slowdown(self, model, seconds=2000):
        return self._library.true_slowdown(_doubles(model), ctypes.c_double(seconds * 1e9))


def _doubles(model):
    values = astuple(model)
    return (ctypes.c_double * len(values))(*values)

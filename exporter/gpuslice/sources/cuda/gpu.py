"""Every call to CuPy. Importing this module makes no context; making a Kernel does."""

import time
from importlib.resources import files

import cupy
import numpy


class Kernel:
    """A kernel from this package whose arguments are an output array and 64-bit integers."""

    def __init__(self, name: str, size: int, dtype: str) -> None:
        source = files("gpuslice.sources.cuda").joinpath(f"{name}.cu").read_text()
        self._kernel = cupy.RawKernel(source, name)
        self._kernel.compile()
        self._out = cupy.empty(size, dtype)
        # CUDA's default wait spins a CPU core. A blocking event sleeps.
        self._done = cupy.cuda.Event(block=True, disable_timing=True)

    def run(self, blocks: int, threads: int, arguments: tuple[int, ...], launches: int = 1) -> float:
        """Seconds from the first launch until the last one is done."""
        values = (self._out, *map(numpy.uint64, arguments))
        start = time.perf_counter()
        for _ in range(launches):
            self._kernel((blocks,), (threads,), values)
        self._done.record()
        self._done.synchronize()
        return time.perf_counter() - start

    def output(self) -> list[int]:
        return list(self._out.get().tolist())

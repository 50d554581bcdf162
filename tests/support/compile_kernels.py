"""Run as a script in the environment of one CUDA extra: compiles the kernels as CuPy would, with no GPU.

Prints, as JSON, what it built and where the compiler and its headers came from.
"""

import json
import sys
from pathlib import Path

from cupy._core import core
from cupy.cuda import compiler

folder, *architectures = sys.argv[1:]
options = core.assemble_cupy_compiler_options(())
# From 14.3, CuPy adds the runtime's headers in a later step.
options = getattr(core, "add_runtime_include_dirs", tuple)(options)
built = {}
for path in Path(folder).glob("*.cu"):
    for architecture in architectures:
        program = compiler._NVRTCProgram(path.read_text(), path.name, method="cubin")
        cubin, _ = program.compile((*options, "-ftz=true", f"-arch=sm_{architecture}"))
        built[f"{path.stem} sm_{architecture}"] = cubin[:4] == b"\x7fELF" and f".text.{path.stem}".encode() in cubin
ptx, _ = compiler._NVRTCProgram((Path(folder) / "spin.cu").read_text(), "spin.cu").compile(
    (*options, "-arch=compute_80")
)
libraries = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libnvrtc" in line}
includes = [option[2:] for option in options if option.startswith("-I")]
print(json.dumps({"built": built, "ptx": ptx.decode(), "libraries": sorted(libraries), "includes": includes}))

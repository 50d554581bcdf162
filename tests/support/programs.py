"""The real programs that tests run. `python -m tests.support.programs` fetches those that conda-forge has."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("GPUSLICE_TEST_CACHE") or Path.home() / ".cache/gpuslice-tests")

_CONDA = [
    "etcd",
    *(f"kubernetes-{part} 1.34.*" for part in ("server", "client", "node")),
    "kubernetes-helm 4.*",
    "runc",
    "actionlint",
    "docker-compose",
]
_PREFIX = CACHE / f"conda-{hashlib.sha256(repr(_CONDA).encode()).hexdigest()[:8]}"
_COMPILER = CACHE / "compiler"

CUDA13 = CACHE / "cuda13"
"""The cuda13 extra, which cannot share an environment with cuda12."""

_DEBIAN = {
    "busybox": "busybox-static",
    "ctr": "containerd",
    "ip": "iproute2",
    "promtool": "prometheus",
}


def search_path():
    return os.pathsep.join(
        [
            str(Path(sys.executable).parent),
            str(_PREFIX / "bin"),
            os.environ["PATH"],
            "/usr/sbin",
            "/sbin",
            str(_COMPILER / "bin"),
        ]
    )


def missing(reason):
    """A user's machine may lack things. CI must not."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def need(name):
    path = shutil.which(name, path=search_path())
    if path is None:
        fetched = name.startswith("kube") or name in ("etcd", "helm", "runc", "actionlint", "docker-compose", "g++")
        fix = "`make test` fetches it" if fetched else f"on Debian, install {_DEBIAN.get(name, name)}"
        missing(f"{name} is not installed; {fix}")
    return path


def compile_library(source, library, *flags):
    subprocess.run([need("g++"), "-shared", "-fPIC", *flags, source, "-o", library], check=True)


def install_conda(prefix, specs):
    import rattler

    async def install():
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)

    if not (prefix / "complete").exists():
        print(f"Fetching {', '.join(specs)} into {prefix}", flush=True)
        asyncio.run(install())
        (prefix / "complete").touch()


def _fetch():
    install_conda(_PREFIX, _CONDA)
    if not shutil.which("g++"):
        install_conda(_COMPILER, ["gxx"])
    uv = Path(sys.executable).with_name("uv")
    if not CUDA13.exists():
        subprocess.run([uv, "venv", "-q", "-p", sys.executable, CUDA13], check=True)
    extra = ["-r", ROOT / "pyproject.toml", "--extra", "cuda13"]
    subprocess.run([uv, "pip", "install", "-q", "-p", CUDA13, *extra], check=True)


if __name__ == "__main__":
    _fetch()
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down.

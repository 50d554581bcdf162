"""Builds deploy/Dockerfile with buildah, on a Debian base that is made here, so that no registry is needed.

`make e2e` runs this before it enters the sandbox, which has no network.
"""

import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.programs import CACHE, ROOT, search_path

NAME = "localhost/gpuslice"
ARCHIVE = CACHE / "image.tar"
_BASE = CACHE / "base"
_TOOLS = {name: shutil.which(name, path=search_path()) for name in ("buildah", "debootstrap")}


def _run(*command):
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-4000:]}")
    return done.stdout


def _make_base():
    if (_BASE / "complete").exists():
        return
    shutil.rmtree(_BASE, ignore_errors=True)
    _run(_TOOLS["debootstrap"], "--variant=minbase", "--include=python3-venv", "bookworm", _BASE)
    for bulk in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale", "usr/share/man", "dev"):
        shutil.rmtree(_BASE / bulk, ignore_errors=True)
    # pip in the build must trust what this machine trusts.
    shutil.copy(
        ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt", _BASE / "etc/trusted.pem"
    )
    (_BASE / "etc/pip.conf").write_text("[global]\ncert = /etc/trusted.pem\n")
    (_BASE / "complete").touch()


def build(cuda):
    _make_base()
    with tempfile.TemporaryDirectory(prefix="gpuslice-image-") as scratch:
        buildah = [_TOOLS["buildah"], "--storage-driver=vfs", f"--root={scratch}/root", f"--runroot={scratch}/run"]
        options = ["--isolation=chroot", "--pull-never", "--ulimit=nofile=1024:1024", "--format=docker"]
        (Path(scratch) / "Dockerfile").write_text("FROM scratch\nCOPY . /\n")
        _run(*buildah, "build", *options, "-t", "localhost/base", "-f", f"{scratch}/Dockerfile", _BASE)
        arguments = ["--build-arg=BASE=localhost/base", f"--build-arg=CUDA={cuda}"]
        _run(*buildah, "build", *options, *arguments, "-t", f"{NAME}:test", "-f", ROOT / "deploy/Dockerfile", ROOT)
        _run(*buildah, "push", f"{NAME}:test", f"docker-archive:{ARCHIVE}:{NAME}:test")
    print(f"Built {ARCHIVE}: {ARCHIVE.stat().st_size >> 20} MiB")


if __name__ == "__main__":
    ARCHIVE.unlink(missing_ok=True)
    if all(_TOOLS.values()):
        build(sys.argv[1] if sys.argv[1:] else "12")

"""`python -m tests.support.newest_python FOLDER` makes a virtual environment with conda-forge's newest Python."""

import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support.programs import CACHE, install_conda

if __name__ == "__main__":
    prefix = CACHE / f"python-{time.strftime('%Y-%m')}"  # A kept cache looks for a newer one each month.
    install_conda(prefix, ["python"])
    uv = Path(sys.executable).with_name("uv")
    status = subprocess.call([uv, "venv", "-q", "--clear", "-p", prefix / "bin/python", sys.argv[1]])
    os._exit(status)  # rattler's threads can crash the interpreter while it shuts down.

"""What the first release's tests, benchmarks and tools import from gpuslice still imports."""

import importlib
from pathlib import Path

import pytest

IMPORTS = (Path(__file__).parents[1] / "fixtures/released-imports.txt").read_text().splitlines()


@pytest.mark.parametrize("line", IMPORTS, ids=lambda line: line.split()[0])
def test_a_released_import(line):
    module, *names = line.split()
    assert not set(names) - set(dir(importlib.import_module(module)))

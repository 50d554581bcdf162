"""Every generated file. `make generate` writes them, and a test fails when one has drifted."""

from pathlib import Path

from gpuslice.demo.fleet import Fleet
from gpuslice.server.demo import DemoExporter
from tools import reference

ROOT = Path(__file__).parents[1]
_GOLDEN_TIME = 1_800_000_000


def generated():
    """The text of each, by its path."""
    golden = DemoExporter(Fleet(1, _GOLDEN_TIME)).render_at(_GOLDEN_TIME).metrics.decode()
    return {
        "docs/metrics.md": reference.metrics_page(),
        "docs/commands.md": reference.commands_page(),
        "tests/fixtures/demo.prom": golden,
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_text(text)

"""The `gpuslice` command."""

import gc
import io
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from gpuslice import __version__
from gpuslice.cli.output import warn
from gpuslice.model.errors import GpusliceError, UsageError

COMMANDS = (
    "node",
    "cluster",
    "demo",
    "usage",
    "top",
    "why",
    "fit",
    "defrag",
    "whatif",
    "report",
    "info",
    "load",
    "selftest",
    "doctor",
)
"""Each is the function of that name in the module of that name."""

_END_SOON = frozenset({"usage", "why", "fit"})


@cache
def _command(name: str) -> Any:
    module, alone = import_module(f"gpuslice.cli.{name}"), typer.Typer(add_completion=False, rich_markup_mode=None)
    alone.command(
        cls=getattr(module, "Command", None),
        context_settings={"auto_envvar_prefix": "GPUSLICE", "help_option_names": ["-h", "--help"]},
    )(getattr(module, name))
    return typer.main.get_command(alone)


class _Commands(Mapping[str, Any]):
    """A command is imported when it is asked for, so that none pays for the others."""

    def __getitem__(self, name: str) -> Any:
        if name not in COMMANDS:
            raise KeyError(name)
        return _command(name)

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _Root(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()  # type: ignore[assignment]


app = typer.Typer(
    cls=_Root, no_args_is_help=True, add_completion=True, rich_markup_mode=None, pretty_exceptions_enable=False
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gpuslice {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """See shared GPUs in Kubernetes: who holds what, who waits, and why."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal may take ASCII only.
    # Nearly all that we allocate is free of cycles, so the default pace of collection is mostly wasted time.
    gc.set_threshold(4_000_000 if _END_SOON.intersection(sys.argv[1:2]) else 50_000, 20, 100)
    try:
        app(prog_name="kubectl gpuslice" if sys.argv[0].endswith("kubectl-gpuslice") else "gpuslice")
    except GpusliceError as error:
        warn(str(error), "error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        warn("out of memory; a saved cluster needs about three times its size, so allow more or save less", "error")
        sys.exit(1)
    finally:
        gc.freeze()  # The interpreter would otherwise walk every object once more on its way out.

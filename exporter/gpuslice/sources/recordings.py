"""Saved self-tests. Only the standard library is used, as `selftest` must run with little installed."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpuslice import __version__
from gpuslice.model.errors import GpusliceError
from gpuslice.model.probe import Limits, Trace
from gpuslice.model.selftest import Phase, Recording

FORMAT = 1
_MAX_BYTES = 16 * 2**20


def as_document(recording: Recording) -> dict[str, Any]:
    return {"format": FORMAT, "gpuslice": __version__, **asdict(recording)}


def save_recording(recording: Recording, path: Path) -> None:
    try:
        path.write_text(json.dumps(as_document(recording)) + "\n")
    except OSError as error:
        raise GpusliceError(f"cannot write {path}: {error.strerror}; give --save another path") from None


def load_recording(path: Path) -> Recording:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError("it is larger than 16 MiB")
        saved = json.loads(data)
        if saved["format"] != FORMAT:
            raise GpusliceError(f"{path} has format {saved['format']}, and this gpuslice reads {FORMAT}; upgrade it")
        return _recording(saved)
    except OSError as error:
        raise GpusliceError(f"cannot read {path}: {error.strerror}; check the path") from None
    except (ValueError, KeyError, TypeError, RecursionError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise GpusliceError(f"{path} is not a whole file from `gpuslice selftest --save`: {cause}") from None


def _recording(saved: dict[str, Any]) -> Recording:
    phases = tuple(
        Phase(int(phase["copies"]), _rounds(phase["rounds"], phase["copies"]), tuple(map(_trace, phase["traces"])))
        for phase in saved["phases"]
    )
    if not phases:
        raise ValueError("it has no phases")
    sizes = [None if saved[key] is None else int(saved[key]) for key in ("context_bytes", "worker_bytes")]
    return Recording(
        str(saved["product"]),
        str(saved["driver_version"]),
        Limits(**saved["limits"]),
        _rounds(saved["alone"], 1),
        phases,
        float(saved["context_seconds"]),
        *sizes,
    )


def _rounds(saved: list[Any], copies: int) -> tuple[float, ...]:
    rounds = tuple(map(float, saved))
    if copies and not (rounds and min(rounds) > 0):
        raise ValueError("a load has no timed rounds")
    return rounds


def _trace(saved: dict[str, Any]) -> Trace:
    gaps = tuple((int(start), int(end)) for start, end in saved["gaps"])
    return Trace(int(saved["elapsed_ns"]), gaps, str(saved["stop"]), int(saved["sm_cycles"]), saved["host_seconds"])

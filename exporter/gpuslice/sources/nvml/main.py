"""The NVML child."""

from collections.abc import Callable
from typing import Any, NoReturn

from gpuslice.model.errors import SourceError
from gpuslice.sources.child import serve


def _calls() -> dict[str, Callable[..., Any]]:
    try:
        from gpuslice.sources.nvml import raw, reader
    except (ImportError, AttributeError) as error:  # An old pynvml lacks some of the constants.
        problem = f"pynvml is missing or too old ({error}); run `pip install --upgrade nvidia-ml-py`"

        def refuse() -> NoReturn:
            raise SourceError(problem)

        return {"start": refuse}
    return {call.__name__: call for call in (reader.start, reader.stop, reader.read, raw.raw_samples)}


if __name__ == "__main__":
    serve("gpuslice-nvml", _calls())

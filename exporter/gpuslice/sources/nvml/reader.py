"""What the NVML child does. Starting and stopping are calls of their own, because they can take far longer."""

from contextlib import suppress

import pynvml as nvml

from gpuslice.model.devices import NvmlReading
from gpuslice.model.errors import NRI_ADVICE, Reason, SourceError
from gpuslice.sources.nvml.calls import Calls
from gpuslice.sources.nvml.cards import LOST_ACCESS, read_cards
from gpuslice.sources.nvml.gpm import Gpm

_START_FAILURES = {
    nvml.NVML_ERROR_LIBRARY_NOT_FOUND: (
        Reason.MISSING,
        f"install the NVIDIA driver, or in a pod set runtimeClassName and NVIDIA_VISIBLE_DEVICES=all; {NRI_ADVICE}",
    ),
    nvml.NVML_ERROR_DRIVER_NOT_LOADED: (Reason.MISSING, "load the nvidia kernel module"),
    nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: (Reason.LOST_ACCESS, "the driver changed; recreate the exporter's pod"),
    nvml.NVML_ERROR_NO_PERMISSION: (Reason.FORBIDDEN, "give this user access to /dev/nvidia*"),
    nvml.NVML_ERROR_UNKNOWN: (Reason.LOST_ACCESS, LOST_ACCESS),
}

_gpm = Gpm()


def start() -> None:
    try:
        nvml.nvmlInit()
        # The driver may put off starting a card until its handle is asked for.
        for index in range(nvml.nvmlDeviceGetCount()):
            with suppress(nvml.NVMLError):
                nvml.nvmlDeviceGetHandleByIndex(index)
    except nvml.NVMLError as error:
        reason, fix = _START_FAILURES.get(error.value, (Reason.ERROR, "compare with nvidia-smi, and see dmesg"))
        raise SourceError(f"cannot start NVML ({error}); {fix}", reason) from None


def stop() -> None:
    with suppress(nvml.NVMLError):
        nvml.nvmlShutdown()


def read(gpm: bool) -> NvmlReading:
    failures: list[str] = []
    due = gpm and _gpm.due
    devices, gpm_cards = read_cards(failures, gpm=due)
    if due:
        _gpm.renew(devices, gpm_cards, failures)
    if gpm_cards:
        devices, _ = read_cards(failures, gpm=False)  # The probe's guards need the processes as they are now.
    system = Calls("the driver", failures)
    cuda = system.ask(nvml.nvmlSystemGetCudaDriverVersion)
    return NvmlReading(
        tuple(map(_gpm.added_to, devices)),
        driver_version=system.ask(nvml.nvmlSystemGetDriverVersion) or "",
        cuda_version=f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else "",
        failures=tuple(dict.fromkeys(failures)),
    )

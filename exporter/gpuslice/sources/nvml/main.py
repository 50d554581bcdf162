"""The NVML child: reads every card on request."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pynvml as nvml

from gpuslice.model.devices import Device, NvmlReading
from gpuslice.model.errors import Reason, SourceError
from gpuslice.sources.child import serve
from gpuslice.sources.nvml.calls import Calls, CardLostError
from gpuslice.sources.nvml.gpm import add_gpm, has_gpm
from gpuslice.sources.nvml.mig import in_mig_mode, read_mig
from gpuslice.sources.nvml.usage import read_memory, read_processes, read_readings

_LOST_ACCESS = (
    "this container lost its access to the driver, which a systemd reload can cause, and the GPUs may be fine; "
    "recreate the exporter's pod"
)
_START_FAILURES = {
    nvml.NVML_ERROR_LIBRARY_NOT_FOUND: (
        Reason.MISSING,
        "install the NVIDIA driver, or in a pod set runtimeClassName and NVIDIA_VISIBLE_DEVICES=all",
    ),
    nvml.NVML_ERROR_DRIVER_NOT_LOADED: (Reason.MISSING, "load the nvidia kernel module"),
    nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: (Reason.LOST_ACCESS, "the driver changed; recreate the exporter's pod"),
    nvml.NVML_ERROR_NO_PERMISSION: (Reason.FORBIDDEN, "give this user access to /dev/nvidia*"),
    nvml.NVML_ERROR_UNKNOWN: (Reason.LOST_ACCESS, _LOST_ACCESS),
}


def read(gpm: bool) -> NvmlReading:
    """NVML is open only within this call, because an open handle blocks driver upgrades and MIG changes."""
    try:
        nvml.nvmlInit()
        try:
            return _read_all(gpm)
        finally:
            with suppress(nvml.NVMLError):
                nvml.nvmlShutdown()
    except nvml.NVMLError as error:
        reason, fix = _START_FAILURES.get(error.value, (Reason.ERROR, "compare with nvidia-smi, and see dmesg"))
        raise SourceError(f"cannot start NVML ({error}); {fix}", reason) from None


def _read_all(gpm: bool) -> NvmlReading:
    failures: list[str] = []
    devices: list[Device] = []
    gpm_cards: dict[str, Any] = {}
    silent = 0
    count = nvml.nvmlDeviceGetCount()
    for index in range(count):
        calls = Calls(f"GPU {index}", failures)
        card = Device("", index)
        try:
            # A card that fell off the bus often gives Unknown Error here, not GPU_IS_LOST.
            handle = calls.ask(nvml.nvmlDeviceGetHandleByIndex, index, when={nvml.NVML_ERROR_UNKNOWN: 0})
            if handle == 0:
                silent += 1
                raise CardLostError
            if handle is not None:
                card = _identify(calls, handle, index)
                found = _read_card(calls, handle, card)
                if gpm and has_gpm(calls, handle):
                    gpm_cards[card.uuid] = handle
                devices += found
        except CardLostError:
            devices.append(replace(card, lost=True))
            failures.append(f"GPU {index} is lost; see dmesg for its XID, then drain and reboot the node")
    if count and silent == count:
        raise SourceError(f"every GPU gives Unknown Error; {_LOST_ACCESS}", Reason.LOST_ACCESS)

    system = Calls("the driver", failures)
    cuda = system.ask(nvml.nvmlSystemGetCudaDriverVersion)
    return NvmlReading(
        tuple(add_gpm(devices, gpm_cards, failures)),
        driver_version=system.ask(nvml.nvmlSystemGetDriverVersion) or "",
        cuda_version=f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else "",
        failures=tuple(dict.fromkeys(failures)),
    )


def _identify(calls: Calls, handle: Any, index: int) -> Device:
    pci = calls.ask(nvml.nvmlDeviceGetPciInfo, handle)
    return Device(
        calls.ask(nvml.nvmlDeviceGetUUID, handle) or "",
        index,
        minor=calls.ask(nvml.nvmlDeviceGetMinorNumber, handle),
        product=calls.ask(nvml.nvmlDeviceGetName, handle) or "",
        pci_bus_id=pci.busId if pci else "",
    )


def _read_card(calls: Calls, handle: Any, card: Device) -> list[Device]:
    # A card that has no compute modes cannot be exclusive.
    no_modes = {nvml.NVML_ERROR_NOT_SUPPORTED: nvml.NVML_COMPUTEMODE_DEFAULT}
    mode = calls.ask(nvml.nvmlDeviceGetComputeMode, handle, when=no_modes)
    vgpu = calls.ask(nvml.nvmlDeviceGetVirtualizationMode, handle) == nvml.NVML_GPU_VIRTUALIZATION_MODE_VGPU
    card = replace(
        card,
        memory=read_memory(calls, handle),
        readings=read_readings(calls, handle),
        exclusive=None if mode is None else mode != nvml.NVML_COMPUTEMODE_DEFAULT,
        vgpu=vgpu,
        licensed=_licensed(calls, handle) if vgpu else None,
    )
    if not in_mig_mode(calls, handle):
        return [replace(card, processes=read_processes(calls, handle, utilization=True))]
    layout, instances = read_mig(calls, handle, card)
    return [replace(card, layout=layout), *instances]


def _licensed(calls: Calls, handle: Any) -> bool | None:
    answer = calls.ask(nvml.nvmlDeviceGetGridLicensableFeatures, handle)
    if not answer or not answer.isGridLicenseSupported:
        return None
    features = answer.gridLicensableFeatures[: answer.licensableFeaturesCount]
    return any(feature.featureState for feature in features) if features else None


if __name__ == "__main__":
    serve("gpuslice-nvml", {"read": read})

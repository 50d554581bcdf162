"""Every card that NVML lists, with its MIG devices."""

from dataclasses import replace
from typing import Any

import pynvml as nvml

from gpuslice.model.devices import Device
from gpuslice.model.errors import Reason, SourceError
from gpuslice.sources.nvml.calls import Calls, CardLostError
from gpuslice.sources.nvml.gpm import has_gpm
from gpuslice.sources.nvml.mig import in_mig_mode, read_mig
from gpuslice.sources.nvml.recovery import read_recovery
from gpuslice.sources.nvml.usage import read_exclusive, read_memory, read_processes, read_readings

LOST_ACCESS = (
    "this container lost its access to the driver, which a systemd reload can cause, and the GPUs may be fine; "
    "recreate the exporter's pod"
)


def read_cards(failures: list[str], *, gpm: bool) -> tuple[list[Device], dict[str, Any]]:
    """The devices and, if `gpm` is wanted, the handle of each card that has it."""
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
                recovery = read_recovery(calls, handle)
                if gpm and has_gpm(calls, handle):
                    gpm_cards[card.uuid] = handle
                devices += [replace(device, recovery=recovery) for device in found]
            elif calls.reset_required:
                devices.append(replace(card, lost=True))
        except CardLostError:
            devices.append(replace(card, lost=True))
            failures.append(f"GPU {index} is lost; see dmesg for its XID, then drain and reboot the node")
    if count and silent == count:
        raise SourceError(f"every GPU gives Unknown Error; {LOST_ACCESS}", Reason.LOST_ACCESS)
    return devices, gpm_cards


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
    partitioned = in_mig_mode(calls, handle)
    vgpu = calls.ask(nvml.nvmlDeviceGetVirtualizationMode, handle) == nvml.NVML_GPU_VIRTUALIZATION_MODE_VGPU
    persistence = calls.ask(nvml.nvmlDeviceGetPersistenceMode, handle)
    card = replace(
        card,
        memory=read_memory(calls, handle),
        readings=read_readings(calls, handle),
        # A card that has no compute modes cannot be exclusive. In MIG mode, each device answers for itself.
        exclusive=read_exclusive(calls, handle, if_unsupported=None if partitioned else False),
        vgpu=vgpu,
        licensed=_licensed(calls, handle) if vgpu else None,
        persistent=None if persistence is None else persistence == nvml.NVML_FEATURE_ENABLED,
    )
    if partitioned:
        layout, instances = read_mig(calls, handle, card)
        return [replace(card, layout=layout), *instances]
    card = replace(card, processes=read_processes(calls, handle, utilization=True))
    if card.persistent is False and card.empty and card.readings.utilization:
        # This very read started the card, which then looks busy for a moment. With no context, no kernel ran.
        card = replace(card, readings=replace(card.readings, utilization=0.0, memory_utilization=0.0))
    return [card]


def _licensed(calls: Calls, handle: Any) -> bool | None:
    answer = calls.ask(nvml.nvmlDeviceGetGridLicensableFeatures, handle)
    if not answer or not answer.isGridLicenseSupported:
        return None
    features = answer.gridLicensableFeatures[: answer.licensableFeaturesCount]
    return any(feature.featureState for feature in features) if features else None

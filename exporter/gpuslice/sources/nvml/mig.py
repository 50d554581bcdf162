"""The MIG devices on a card, and the room that is left on it."""

import math
from typing import Any

import pynvml as nvml

from gpuslice.model.devices import Device, MigInstance, MigLayout
from gpuslice.model.resources import find_mig_profile
from gpuslice.sources.nvml.calls import Calls
from gpuslice.sources.nvml.usage import read_exclusive, read_memory, read_processes


def in_mig_mode(calls: Calls, handle: Any) -> bool:
    mode = calls.ask(nvml.nvmlDeviceGetMigMode, handle)
    return bool(mode and mode[0] == nvml.NVML_DEVICE_MIG_ENABLE)


def read_mig(calls: Calls, handle: Any, card: Device) -> tuple[MigLayout, list[Device]]:
    # There can be as many devices as there are compute slices.
    slices = calls.ask(nvml.nvmlDeviceGetMaxMigDeviceCount, handle)
    devices, complete = [], slices is not None
    for index in range(slices or 0):
        child = calls.ask(nvml.nvmlDeviceGetMigDeviceHandleByIndex, handle, index, when={nvml.NVML_ERROR_NOT_FOUND: 0})
        if child == 0:
            continue
        device = child and _read_instance(Calls(f"MIG device {index} of {calls.subject}", calls.failures), child, card)
        if device:
            devices.append(device)
        else:
            complete = False
    return MigLayout(slices, complete, _creatable(calls, handle)), devices


def _read_instance(calls: Calls, handle: Any, card: Device) -> Device | None:
    uuid = calls.ask(nvml.nvmlDeviceGetUUID, handle)
    if not uuid:
        return None  # The handle went stale: the card is being repartitioned.
    name = calls.ask(nvml.nvmlDeviceGetName, handle) or card.product
    attributes = calls.ask(nvml.nvmlDeviceGetAttributes, handle)
    profile = find_mig_profile(name) or find_mig_profile(_profile_name(attributes) if attributes else "")
    named_slices = profile.compute_slices if profile else None
    return Device(
        uuid,
        index=card.index,
        product=name,
        pci_bus_id=card.pci_bus_id,
        memory=read_memory(calls, handle),
        exclusive=read_exclusive(calls, handle, if_unsupported=bool(card.exclusive)),
        processes=read_processes(calls, handle, utilization=False),
        mig=MigInstance(
            card.uuid,
            profile=profile.name if profile else "",
            gpu_instance=calls.ask(nvml.nvmlDeviceGetGpuInstanceId, handle),
            compute_instance=calls.ask(nvml.nvmlDeviceGetComputeInstanceId, handle),
            compute_slices=attributes.computeInstanceSliceCount if attributes else named_slices,
            multiprocessors=attributes and attributes.multiprocessorCount,
        ),
    )


def _profile_name(attributes: Any) -> str:
    slices, compute = attributes.gpuInstanceSliceCount, attributes.computeInstanceSliceCount
    return f"{f'{compute}c.' if compute < slices else ''}{slices}g.{math.ceil(attributes.memorySizeMB / 1024)}gb"


def _creatable(calls: Calls, handle: Any) -> dict[str, int] | None:
    room = {}
    unknown_profile = {nvml.NVML_ERROR_INVALID_ARGUMENT: None}
    for number in range(nvml.NVML_GPU_INSTANCE_PROFILE_COUNT):
        if info := calls.ask(nvml.nvmlDeviceGetGpuInstanceProfileInfo, handle, number, when=unknown_profile):
            count = calls.ask(nvml.nvmlDeviceGetGpuInstanceRemainingCapacity, handle, info.id)
            if count is None:
                return None
            room[info.name.removeprefix("MIG ")] = count
    return room or None

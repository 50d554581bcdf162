"""Whether a card needs a reset or a repair. XIDs are events, which only a reader that stays open can see."""

from typing import Any

import pynvml as nvml

from gpuslice.model.devices import Recovery
from gpuslice.sources.nvml.calls import Calls

# nvmlDeviceGpuRecoveryAction_t. Older releases of nvidia-ml-py have no names for the last three.
_ACTIONS = {
    1: Recovery.RESET,
    2: Recovery.REBOOT,
    3: Recovery.DRAIN_P2P,
    4: Recovery.DRAIN_AND_RESET,
    5: Recovery.RECOVER_IMEX,
    6: Recovery.BUS_RESET,
    7: Recovery.REBOOT,
}

# Each is a count or a flag. The fields are asked because nvmlDeviceGetRemappedRows refuses a card in MIG mode.
_FAULTS = {
    nvml.NVML_FI_DEV_ECC_DBE_VOL_TOTAL: Recovery.UNCORRECTABLE_ECC,
    nvml.NVML_FI_DEV_RETIRED_PENDING: Recovery.PAGE_RETIREMENT_PENDING,
    nvml.NVML_FI_DEV_REMAPPED_PENDING: Recovery.ROW_REMAP_PENDING,
    nvml.NVML_FI_DEV_REMAPPED_FAILURE: Recovery.ROW_REMAP_FAILED,
}

_MEMBERS = {
    nvml.NVML_VALUE_TYPE_UNSIGNED_INT: "uiVal",
    nvml.NVML_VALUE_TYPE_UNSIGNED_LONG: "ulVal",
    nvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: "ullVal",
    nvml.NVML_VALUE_TYPE_SIGNED_LONG_LONG: "sllVal",
    nvml.NVML_VALUE_TYPE_SIGNED_INT: "siVal",
    nvml.NVML_VALUE_TYPE_UNSIGNED_SHORT: "usVal",
}


def read_recovery(calls: Calls, handle: Any) -> tuple[Recovery, ...] | None:
    """Ask this last, since a card that refused any earlier call until it is reset has also answered."""
    action_field = nvml.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION
    fields = calls.ask(nvml.nvmlDeviceGetFieldValues, handle, [action_field, *_FAULTS]) or ()
    values = {
        field.fieldId: getattr(field.value, _MEMBERS[field.valueType])
        for field in fields
        if field.nvmlReturn == nvml.NVML_SUCCESS and field.valueType in _MEMBERS
    }
    reasons = {reason for field, reason in _FAULTS.items() if values.get(field)}
    if action := values.get(action_field):
        reasons.add(_ACTIONS.get(action, Recovery.OTHER))
    elif calls.reset_required or any(field.nvmlReturn == nvml.NVML_ERROR_RESET_REQUIRED for field in fields):
        reasons.add(Recovery.RESET)
    return tuple(sorted(reasons)) if reasons or values else None

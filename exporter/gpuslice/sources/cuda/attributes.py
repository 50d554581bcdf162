"""The CUDA child: static properties through the driver API. These calls need cuInit, and make no context."""

import ctypes
import uuid

from gpuslice.model.devices import CudaProperties, Device
from gpuslice.model.errors import Reason, SourceError
from gpuslice.sources.child import serve

_NO_DEVICE = 100
_STUB_LIBRARY = 34

# CUdevice_attribute
_INTEGRATED = 18
_MULTIPROCESSOR_COUNT = 16
_CONCURRENT_KERNELS = 31
_L2_CACHE_SIZE = 38
_MAX_THREADS_PER_MULTIPROCESSOR = 39
_ASYNC_ENGINE_COUNT = 40
_COMPUTE_CAPABILITY_MAJOR = 75
_COMPUTE_CAPABILITY_MINOR = 76
_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81
_MAX_REGISTERS_PER_MULTIPROCESSOR = 82
_MANAGED_MEMORY = 83


def read() -> tuple[Device, ...] | None:
    """None if there is no driver library."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    _call(cuda, "cuInit", 0)
    count = ctypes.c_int()
    _call(cuda, "cuDeviceGetCount", ctypes.byref(count))
    devices, errors = [], []
    for ordinal in range(count.value):
        try:
            devices.append(_read_device(cuda, ordinal))
        except SourceError as error:
            errors.append(error)
    if errors and not devices:
        raise errors[0]
    return tuple(devices)


def _call(cuda: ctypes.CDLL, function: str, *arguments: object) -> None:
    if status := getattr(cuda, function)(*arguments):
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status, ctypes.byref(name))
        raise SourceError(
            f"{function} failed with {name.value.decode() if name.value else status}; check that nvidia-smi works "
            "here, and that CUDA_VISIBLE_DEVICES hides nothing",
            Reason.MISSING if status in (_NO_DEVICE, _STUB_LIBRARY) else Reason.ERROR,
        )


def _read_device(cuda: ctypes.CDLL, ordinal: int) -> Device:
    device, name, identity = ctypes.c_int(), ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    _call(cuda, "cuDeviceGet", ctypes.byref(device), ordinal)
    _call(cuda, "cuDeviceGetName", name, len(name), device)
    # Only version 2 tells a MIG device from its card.
    _call(cuda, "cuDeviceGetUuid_v2" if hasattr(cuda, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid", identity, device)

    def number(attribute: int) -> int | None:
        value = ctypes.c_int()
        return None if cuda.cuDeviceGetAttribute(ctypes.byref(value), attribute, device) else value.value

    def flag(attribute: int) -> bool | None:
        value = number(attribute)
        return None if value is None else bool(value)

    major, minor = number(_COMPUTE_CAPABILITY_MAJOR), number(_COMPUTE_CAPABILITY_MINOR)
    product = name.value.decode(errors="replace")
    return Device(
        f"{'MIG' if ' MIG ' in product else 'GPU'}-{uuid.UUID(bytes=identity.raw)}",
        index=ordinal,
        product=product,
        cuda=CudaProperties(
            capability=None if major is None or minor is None else (major, minor),
            integrated=flag(_INTEGRATED),
            multiprocessors=number(_MULTIPROCESSOR_COUNT),
            threads_per_multiprocessor=number(_MAX_THREADS_PER_MULTIPROCESSOR),
            registers_per_multiprocessor=number(_MAX_REGISTERS_PER_MULTIPROCESSOR),
            shared_memory_per_multiprocessor=number(_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
            l2_cache=number(_L2_CACHE_SIZE),
            copy_engines=number(_ASYNC_ENGINE_COUNT),
            concurrent_kernels=flag(_CONCURRENT_KERNELS),
            managed_memory=flag(_MANAGED_MEMORY),
        ),
    )


if __name__ == "__main__":
    serve("gpuslice-cuda", {"read": read})

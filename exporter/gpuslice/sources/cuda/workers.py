"""Starting CuPy workers."""

from gpuslice.model.devices import Device
from gpuslice.sources.child import Child
from gpuslice.sources.driver import NO_MPS

START_TIMEOUT = 120.0
"""For importing CuPy, making a context, or compiling a kernel."""

# NumPy's BLAS would start a thread for every core, and the worker never uses it.
_LEAN = {"OPENBLAS_NUM_THREADS": "1"}


def _only(device: Device) -> dict[str, str]:
    # Tegra's CUDA is not known to accept a UUID here.
    if device.integrated:
        return {"CUDA_VISIBLE_DEVICES": str(device.index or 0), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    return {"CUDA_VISIBLE_DEVICES": device.uuid}


def probe_worker(device: Device) -> Child:
    return Child("gpuslice.sources.cuda.kernel_child", "the probe's worker", {**_LEAN, **NO_MPS, **_only(device)})


def load_worker(device: Device | None = None) -> Child:
    """With no device, it uses the first that the environment shows, as any tenant would."""
    return Child(
        "gpuslice.sources.cuda.load_child", "the load's worker", {**_LEAN, **(_only(device) if device else {})}
    )

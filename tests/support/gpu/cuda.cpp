// A libcuda.so.1 with the calls that need no context, compiled against NVIDIA's own header.

#include <cuda.h>

#include <vector>

#include "scenario.h"

static std::vector<string> visible;
static bool initialised;

#define ATTRIBUTE(name) {CU_DEVICE_ATTRIBUTE_##name, #name}
static const std::map<int, string> attributes = {
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR), ATTRIBUTE(COMPUTE_CAPABILITY_MINOR), ATTRIBUTE(INTEGRATED),
    ATTRIBUTE(MULTIPROCESSOR_COUNT), ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR), ATTRIBUTE(L2_CACHE_SIZE),
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR), ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    ATTRIBUTE(ASYNC_ENGINE_COUNT), ATTRIBUTE(CONCURRENT_KERNELS), ATTRIBUTE(MANAGED_MEMORY)};

#define DEVICE                                                                \
  if (!initialised) return CUDA_ERROR_NOT_INITIALIZED;                        \
  if (device < 0 || device >= (int)visible.size()) return CUDA_ERROR_INVALID_DEVICE; \
  const string p = visible[device];

extern "C" {

CUresult cuInit(unsigned) {
  load_scenario();
  journal("cuInit");
  if (int code = fault("", "cuInit")) return (CUresult)code;
  const char *only = getenv("CUDA_VISIBLE_DEVICES");
  visible.clear();
  bool saw_mig = false;
  for (unsigned i = 0; i < number("cuda_devices.count"); i++) {
    const string p = "cuda_devices." + to_string(i) + ".", uuid = scenario[p + "uuid"];
    const bool mig = uuid.rfind("MIG-", 0) == 0;
    // A process sees one MIG device at most.
    if ((only && uuid != only && to_string(i) != only) || (mig && saw_mig)) continue;
    saw_mig |= mig;
    visible.push_back(p);
  }
  initialised = !visible.empty();
  return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
CUresult cuGetErrorName(CUresult error, const char **name) {
  *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int *count) {
  *count = visible.size();
  return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}
CUresult cuDeviceGet(CUdevice *out, int device) { DEVICE *out = device; return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *out, int size, CUdevice device) {
  DEVICE snprintf(out, size, "%s", scenario[p + "name"].c_str());
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid_v2(CUuuid *out, CUdevice device) {
  DEVICE
  string digits;
  for (char c : scenario[p + "uuid"].substr(4)) if (c != '-') digits += c;
  for (int i = 0; i < 16; i++) out->bytes[i] = std::stoi(digits.substr(2 * i, 2), nullptr, 16);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *out, CUdevice_attribute attribute, CUdevice device) {
  DEVICE
  if (!attributes.count(attribute) || !has(p + attributes.at(attribute))) return CUDA_ERROR_INVALID_VALUE;
  *out = number(p + attributes.at(attribute));
  return CUDA_SUCCESS;
}

// Anything that makes a context is written down.
CUresult cuDevicePrimaryCtxRetain(CUcontext *, CUdevice) { journal("context"); return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuCtxCreate(CUcontext *, unsigned, CUdevice) { journal("context"); return CUDA_ERROR_NOT_SUPPORTED; }
}

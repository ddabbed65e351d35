// The two calls of NVIDIA's driver that opscope makes.
#include <cuda.h>

#include <cstdio>

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal + 100;  // a handle need not be the ordinal
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  if (dev < 100) return CUDA_ERROR_INVALID_DEVICE;
  (void)std::snprintf(name, static_cast<size_t>(len), "Double GPU %d", dev - 100);
  return CUDA_SUCCESS;
}

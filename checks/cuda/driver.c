// Stands in for libcuda.so.1: an H100 that hands every launch to a function of the test's.
#include <cuda.h>
#include <stdint.h>

typedef int (*Launch)(uintptr_t function, unsigned programs, unsigned threads, uintptr_t stream,
                      int64_t** parameters);

static Launch on_launch;
static uintptr_t modules;

void set_on_launch(Launch launch) { on_launch = launch; }

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** parameters,
                          void** extra) {
    if (config->gridDimY != 1 || config->gridDimZ != 1) return CUDA_ERROR_INVALID_VALUE;
    return on_launch((uintptr_t)f, config->gridDimX, config->blockDimX, (uintptr_t)config->hStream,
                     (int64_t**)parameters);
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    *module = (CUmodule)++modules;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* f, CUmodule module, const char* name) {
    *f = (CUfunction)module;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction f) {
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? 227 << 10 : 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = (CUcontext)1;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
    *text = "the stand-in driver refused";
    return CUDA_SUCCESS;
}

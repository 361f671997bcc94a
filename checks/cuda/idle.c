// The rest of libcuda.so.1 that Triton links against. Each call succeeds and does nothing.
#define IDLE(name) \
    int name(void) { return 0; }

IDLE(cuCtxGetDevice)
IDLE(cuCtxGetLimit)
IDLE(cuCtxSetCurrent)
IDLE(cuCtxSetLimit)
IDLE(cuDeviceGet)
IDLE(cuDevicePrimaryCtxRetain)
IDLE(cuDriverGetVersion)
IDLE(cuFuncSetAttribute)
IDLE(cuFuncSetCacheConfig)
IDLE(cuInit)
IDLE(cuModuleUnload)
IDLE(cuPointerGetAttribute)
IDLE(cuPointerGetAttributes)
IDLE(cuStreamIsCapturing)

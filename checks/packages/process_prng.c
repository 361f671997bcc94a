// bcryptprimitives.dll for Wine 8, which lacks it. Packages written in Rust need this one function.
unsigned char SystemFunction036(void* buffer, unsigned long size);  // RtlGenRandom

__declspec(dllexport) int ProcessPrng(void* buffer, unsigned long long size) {
    return SystemFunction036(buffer, (unsigned long)size);
}

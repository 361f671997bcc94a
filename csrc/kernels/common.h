// What the kernels share.
#pragma once

#include "simd.h"

namespace restride {
namespace {

#define RESTRIDE_UNROLL _Pragma("GCC unroll 16")

constexpr int kLanes = RESTRIDE_LANES;
using Wide = Vec<kLanes>;
constexpr Index kWide = kLanes * kLane;
constexpr bool kMasked = kLanes >= 4;

// Prefetches into L2 by default, which was 10% faster for tiles than L1. The address need not be
// valid.
template <int Locality = 2>
inline void prefetch(const char* base, Index offset) {
    __builtin_prefetch((const char*)(std::uintptr_t(base) + offset), 0, Locality);
}

// Hides where a pointer came from. The compiler would otherwise load a table once, ahead of a loop,
// and keep it in vector registers that the kernel needs.
template <class T>
inline T* opaque(T* pointer) {
    asm volatile("" : "+r"(pointer));
    return pointer;
}

// Takes lines from a PrefetchQueue. It works on a copy, which the compiler can keep in registers.
class Prefetcher {
  public:
    explicit Prefetcher(PrefetchQueue& queue) : home_(queue), now_(queue) {}
    ~Prefetcher() { home_.next = now_.next; }
    void step() {
        for (Index k = now_.rate; k && now_.next != now_.end; --k)
            prefetch(now_.base, *now_.next++);
    }

  private:
    PrefetchQueue &home_, now_;
};

}  // namespace
}  // namespace restride

// What an x86 processor says of itself. __builtin_cpu_supports needs a runtime library that
// clang-cl and Zig do not link.
#pragma once

#include <cpuid.h>

namespace restride {

struct Cpuid {
    bool intel, ssse3;
    bool avx2;    // with F16C and FMA
    bool avx512;  // F, BW and VBMI
};

inline Cpuid read_cpuid() {
    struct Leaf {
        unsigned a = 0, b = 0, c = 0, d = 0;  // which stay zero if the processor lacks the leaf
        explicit Leaf(unsigned number) { __get_cpuid_count(number, 0, &a, &b, &c, &d); }
    };
    const Leaf maker(0), basic(1), extended(7);
    const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };

    // Wide registers can be used only if the operating system saves them when it switches threads.
    constexpr unsigned kYmm = 0x06, kZmm = 0xe6;
    unsigned saved = 0, high = 0;
    if (has(basic.c, bit_OSXSAVE)) asm volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));

    const bool avx2 =
        has(saved, kYmm) && has(basic.c, bit_AVX | bit_F16C | bit_FMA) && has(extended.b, bit_AVX2);
    const bool avx512 = avx2 && has(saved, kZmm) && has(extended.b, bit_AVX512F | bit_AVX512BW) &&
                        has(extended.c, bit_AVX512VBMI);
    return {maker.b == signature_INTEL_ebx, has(basic.c, bit_SSSE3), avx2, avx512};
}

}  // namespace restride

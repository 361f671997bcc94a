#include "system/cpu_features.h"

#include <stdexcept>
#include <utility>

#ifdef __x86_64__
#include "system/x86.h"
#endif

namespace restride {

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels;

namespace {

using Choices = std::vector<std::pair<std::string, const Kernels*>>;

Choices detect() {
#ifdef __x86_64__
    const Cpuid has = read_cpuid();
    Choices found;
    if (has.ssse3) found.emplace_back("baseline", &baseline_kernels);
    if (has.avx2) found.emplace_back("avx2", &avx2_kernels);
#ifdef RESTRIDE_EMULATE_AVX512
    if (has.avx2) found.emplace_back("avx512", &avx512_kernels);
#else
    if (has.avx512) found.emplace_back("avx512", &avx512_kernels);
#endif
    return found;
#else
    return {{"baseline", &baseline_kernels}};
#endif
}

const Choices& choices() {
    static const Choices found = detect();
    return found;
}

}  // namespace

std::vector<std::string> instruction_sets() {
    std::vector<std::string> names;
    for (const auto& choice : choices()) names.push_back(choice.first);
    return names;
}

const Kernels& kernels_for(const std::string& instruction_set) {
    for (const auto& [name, kernels] : choices())
        if (name == instruction_set) return *kernels;
    throw std::invalid_argument("this processor cannot run " + instruction_set);
}

bool is_intel() {
#ifdef __x86_64__
    return read_cpuid().intel;
#else
    return false;
#endif
}

}  // namespace restride

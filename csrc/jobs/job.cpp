#include "jobs/job.h"

#include <algorithm>

#include "system/pages.h"
#include "system/thread_pool.h"
#include "tuning.h"

namespace restride {

void fault_in(char* out, Index bytes) {
    constexpr Index kEach = tuning::kFaultedTogether;
    if (bytes < kEach || !is_untouched(out, std::size_t(bytes))) return;
    parallel_for(ceil_div(bytes, kEach), bytes, [&](Index i) {
        touch_pages(out + i * kEach, std::size_t(std::min(kEach, bytes - i * kEach)));
    });
}

char* scratch(Index bytes) {
    struct alignas(kPage) Page {
        char bytes[kPage];
    };
    thread_local std::vector<Page> memory;
    if (Index(memory.size()) * kPage < bytes) memory = std::vector<Page>(ceil_div(bytes, kPage));
    return reinterpret_cast<char*>(memory.data());
}

}  // namespace restride

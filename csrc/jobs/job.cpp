#include "jobs/job.h"

namespace restride {

char* scratch(Index bytes) {
    struct alignas(kPage) Page {
        char bytes[kPage];
    };
    thread_local std::vector<Page> memory;
    if (Index(memory.size()) * kPage < bytes) memory = std::vector<Page>(ceil_div(bytes, kPage));
    return reinterpret_cast<char*>(memory.data());
}

}  // namespace restride

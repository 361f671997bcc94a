#include "system/pages.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

#include <cstdint>

namespace restride {

#ifdef _WIN32

// Large pages need a privilege that ordinary accounts lack.
char* map_pages(std::size_t size) {
    return static_cast<char*>(
        VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void unmap_pages(char* start, std::size_t) { VirtualFree(start, 0, MEM_RELEASE); }

#else

// A large block is aligned to a huge page, which saves up to 500 page faults on its first use.
char* map_pages(std::size_t size) {
    const std::size_t slack = size >= 2 * kHugePage ? kHugePage : 0;
    void* memory =
        mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    char* start = static_cast<char*>(memory);
    if (slack) {
        const std::size_t before = -reinterpret_cast<std::uintptr_t>(start) % kHugePage;
        if (before) munmap(start, before);
        start += before;
        munmap(start + size, slack - before);
#ifdef MADV_HUGEPAGE
        madvise(start, size, MADV_HUGEPAGE);
#endif
    }
    return start;
}

void unmap_pages(char* start, std::size_t size) { munmap(start, size); }

#endif

#ifdef MADV_POPULATE_WRITE

namespace {
char* grain_before(char* at) { return at - reinterpret_cast<std::uintptr_t>(at) % kPageGrain; }
}  // namespace

bool is_untouched(char* start, std::size_t size) {
    unsigned char resident = 1;
    return size >= 2 * kPageGrain &&
           !mincore(grain_before(start + size) - kPageGrain, 1, &resident) && !(resident & 1);
}

void touch_pages(char* start, std::size_t size) {
    char *first = grain_before(start + kPageGrain - 1), *last = grain_before(start + size);
    if (first < last) madvise(first, std::size_t(last - first), MADV_POPULATE_WRITE);
}

#else

bool is_untouched(char*, std::size_t) { return false; }
void touch_pages(char*, std::size_t) {}

#endif

}  // namespace restride

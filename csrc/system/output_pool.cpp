#include "system/output_pool.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <new>

#include "system/pages.h"
#include "system/process.h"

namespace restride::pool {

namespace {

constexpr std::size_t kMaxIdle = 64;

struct alignas(64) Header {
    std::size_t size;  // with the header; a block of kSmallest or more is its own mapping
};

constexpr std::align_val_t kAligned{alignof(Header)};

// In a mapping, the header lies at the end of the first page, so that the data starts a page. Other
// libraries' arrays start just after a page boundary, and a load waits for a recent store to the
// same offset in another page (4K aliasing). With the data one line later, reversing channels ran
// at half the speed on Emerald Rapids.
constexpr std::size_t kMargin = 4096 - sizeof(Header);

void unmap(Header* block) { unmap_pages(reinterpret_cast<char*>(block) - kMargin, block->size); }

std::size_t capacity(const Header& block) {
    return block.size - sizeof(Header) - (block.size < kSmallest ? 0 : kMargin);
}

std::mutex mutex;
Header* idle[kMaxIdle];  // oldest first
std::size_t idle_count = 0, idle_total = 0, limit = 0;

Header* take(std::size_t i) {
    Header* block = idle[i];
    std::copy(idle + i + 1, idle + idle_count--, idle + i);
    idle_total -= block->size;
    return block;
}

void shrink(std::size_t bytes, std::size_t count) {
    while (idle_total > bytes || idle_count > count) unmap(take(0));
}

// The closest fit that wastes under a quarter; among equals the newest, which may be in cache.
Header* reuse(std::size_t size) {
    const std::lock_guard lock(mutex);
    std::size_t best = idle_count, most = size + size / 4;
    for (std::size_t i = 0; i < idle_count; ++i)
        if (size <= idle[i]->size && idle[i]->size <= most) best = i, most = idle[i]->size;
    return best < idle_count ? take(best) : nullptr;
}

Header* map(std::size_t size) {
    char* start = map_pages(size);
    return start ? new (start + kMargin) Header{size} : nullptr;
}

// A forked child would copy each idle page before writing to it, so it starts with none.
[[maybe_unused]] const int registered =
    on_fork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { shrink(0, 0), mutex.unlock(); });

}  // namespace

void* allocate(std::size_t bytes) {
    if (bytes > SIZE_MAX / 2) return nullptr;
    const std::size_t size = bytes + sizeof(Header);
    Header* block;
    if (size < kSmallest) {
        void* memory = ::operator new(size, kAligned, std::nothrow);
        if (!memory) return nullptr;
        block = new (memory) Header{size};
    } else {
        const std::size_t grain =
            size >= 8 * kHugePage ? kHugePage : kPageGrain;  // wastes under 1/8
        const std::size_t pages = (size + kMargin + grain - 1) / grain * grain;
        if (!(block = reuse(pages)) && !(block = map(pages))) {
            clear();
            block = map(pages);
        }
    }
    return block ? block + 1 : nullptr;
}

void* reallocate(void* data, std::size_t bytes) {
    void* moved = allocate(bytes);
    if (moved && data) {
        const std::size_t held = capacity(static_cast<Header*>(data)[-1]);
        std::memcpy(moved, data, std::min(bytes, held));
        release(data);
    }
    return moved;
}

void release(void* data) {
    if (!data) return;
    Header* block = static_cast<Header*>(data) - 1;
    if (block->size < kSmallest) return ::operator delete(block, kAligned);
    const std::lock_guard lock(mutex);
    if (block->size > limit) return unmap(block);
    shrink(limit - block->size, kMaxIdle - 1);
    idle[idle_count++] = block;
    idle_total += block->size;
}

void set_limit(std::size_t bytes) {
    const std::lock_guard lock(mutex);
    limit = bytes;
    shrink(limit, kMaxIdle);
}

std::size_t idle_bytes() {
    const std::lock_guard lock(mutex);
    return idle_total;
}

void clear() {
    const std::lock_guard lock(mutex);
    shrink(0, 0);
}

}  // namespace restride::pool

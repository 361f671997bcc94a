// Memory for outputs, aligned to a cache line. Large blocks start a page, and are kept for reuse up
// to a limit, because faulting in fresh pages takes longer than copying to them.
#pragma once

#include <cstddef>

namespace restride::pool {

constexpr std::size_t kSmallest = 128 << 10;  // malloc reuses smaller blocks by itself

void* allocate(std::size_t bytes);  // null on failure
void* reallocate(void* data, std::size_t bytes);
void release(void* data);

void set_limit(std::size_t bytes);
std::size_t idle_bytes();
void clear();

}  // namespace restride::pool

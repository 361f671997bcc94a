// Memory straight from the operating system. A page costs nothing until it is touched.
#pragma once

#include <cstddef>

namespace restride {

constexpr std::size_t kPageGrain = 64 << 10;  // a multiple of any page size
constexpr std::size_t kHugePage = 2 << 20;

char* map_pages(std::size_t size);  // of a multiple of kPageGrain; null on failure
void unmap_pages(char* start, std::size_t size);

// Whether the last whole pages of a range are yet to be touched. False where that cannot be told.
bool is_untouched(char* start, std::size_t size);
// Gives a range its pages in one call, and changes no byte. It is only advice, so it cannot fail.
void touch_pages(char* start, std::size_t size);

}  // namespace restride

// Memory that starts or ends at an unreadable page.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "box.h"

namespace restride {

class Guarded {
  public:
    Guarded(Index bytes, bool at_end) {
        const Index page = sysconf(_SC_PAGESIZE), room = round_up(bytes, page);
        size_ = room + 2 * page;
        map_ = static_cast<char*>(mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
        if (map_ == MAP_FAILED || mprotect(map_ + page, room, PROT_READ | PROT_WRITE)) std::abort();
        data = map_ + page + (at_end ? room - bytes : 0);
    }
    Guarded(const Guarded&) = delete;
    ~Guarded() { munmap(map_, size_); }
    char* data;

  private:
    char* map_;
    Index size_;
};

}  // namespace restride

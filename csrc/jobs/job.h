// A part of a plan, divided into tasks that any thread may run in any order.
#pragma once

#include "box.h"

namespace restride {

struct Options {
    const Kernels& kernels;
    bool stream;  // use non-temporal stores, which pay once the output does not fit the cache
    // Tune for Intel's caches and prefetchers, as measured on Emerald Rapids, rather than AMD's.
    bool intel = false;

    // The narrower kernels on AMD's processors, as measured on Zen 3. They run out of instructions
    // before memory runs out of bandwidth.
    bool short_of_cycles() const { return !intel && !kernels.masked; }
};

// Per-thread memory, aligned to a page and valid until the thread's next call.
char* scratch(Index bytes);

// If a large output is new memory, has the threads fault it in before any task writes to it.
void fault_in(char* out, Index bytes);

class Job {
  public:
    virtual ~Job() = default;
    virtual Index tasks() const = 0;
    virtual void run(Index task, char* out, const Source* sources) const = 0;
};

}  // namespace restride

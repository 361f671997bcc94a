// Runs a function under Python's trace hook, and shows a supervisor each instruction's operands
// before the instruction runs. What to do about them is decided in fuse/watch/supervisor.py.
#pragma once

#include <nanobind/nanobind.h>

namespace restride {

namespace nb = nanobind;

bool prepare_watching();  // called once; says whether `watch` can be used
nb::object watch(nb::handle supervisor, nb::handle function, const nb::tuple& args);
void stop_watching();

}  // namespace restride

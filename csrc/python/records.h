// Walks the copies that `fuse` has put off. Every fused call does this just before its copy, with
// cold caches, where Python took longer than a copy of a megabyte.
#pragma once

#include <nanobind/nanobind.h>

namespace restride {

namespace nb = nanobind;

// As _core.pyi describes them.
nb::list in_order(const nb::sequence& records);
nb::tuple flatten(const nb::sequence& records, nb::list hosts, bool merges, nb::handle ends);

}  // namespace restride

// Cache keys for arguments. In Python, building one took longer than the rest of a small call.
#pragma once

#include <nanobind/nanobind.h>

namespace restride {

// Flattens nested tuples, lists, dicts and slices of plain scalars into a tuple that is equal for
// two values only if their types and bits are: 0, 0.0, -0.0 and False all differ. Anything else is
// represented by other(value).
nanobind::object freeze(nanobind::handle value, nanobind::handle other);

// A key for a whole call on a tuple of plain NumPy arrays of one dtype, or None for other arrays.
nanobind::object call_key(nanobind::handle name, nanobind::handle arrays, nanobind::handle args,
                          nanobind::handle kwargs, nanobind::handle other);

}  // namespace restride

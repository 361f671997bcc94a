// The core's only contact with NumPy: the memory behind an array, new arrays and views.
#pragma once

#include <nanobind/nanobind.h>

#include "box.h"

namespace restride {

namespace nb = nanobind;

void import_numpy();

Source source_of(nb::handle array);
// The memory of a writable C-contiguous array of exactly `bytes`.
char* target_of(nb::handle array, Index bytes);
// The values of a contiguous int64 array.
std::pair<const Index*, Index> indices_of(nb::handle array);

// An uninitialised array that owns its data. It is aligned to 64 bytes if large, or if asked.
nb::object empty(const nb::tuple& shape, nb::handle dtype, bool aligned);
// As `empty`, with any dense strides. tracemalloc does not count it until `report_filled`.
nb::object reserve(const nb::tuple& shape, const nb::tuple& strides, nb::handle dtype, bool pooled);
void report_filled(nb::handle array);
// A view that must lie within the bytes of `array`. It is writable if asked, and if `array` is.
nb::object view(nb::handle array, Index offset, const nb::tuple& shape, const nb::tuple& strides,
                bool writable);
// The memory of another library's array, kept alive through `owner`. Strides count elements.
nb::object borrow(nb::handle owner, std::uintptr_t address, const nb::tuple& shape,
                  const nb::tuple& strides, nb::handle dtype);
// The same, for the bytes between two addresses.
nb::object borrow_bytes(nb::handle owner, Range addresses);
// Appends the dtype, shapes and strides of a tuple of plain NumPy arrays of one dtype to a cache
// key. Returns false for anything else.
bool append_specs(nb::list& tokens, nb::handle arrays);
// Whether a program can write `out` directly: it is writable and C-contiguous, and overlaps no
// input.
bool writes_directly(nb::handle out, const nb::sequence& inputs);

}  // namespace restride

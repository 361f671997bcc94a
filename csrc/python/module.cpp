// restride._core; src/restride/_core.pyi documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "answer.h"
#include "arrays.h"
#include "compute.h"
#include "gil.h"
#include "jobs/gather.h"
#include "keys.h"
#include "program.h"
#include "records.h"
#include "system/cpu_features.h"
#include "system/output_pool.h"
#include "system/thread_pool.h"
#include "tuning.h"
#include "watch.h"

namespace restride {
namespace {

Index number(nb::handle tuple, std::size_t i) {
    if (!PyTuple_Check(tuple.ptr()) || i >= std::size_t(PyTuple_GET_SIZE(tuple.ptr())))
        throw nb::type_error("a box or a loop must be a tuple with all its fields");
    return nb::cast<Index>(nb::handle(PyTuple_GET_ITEM(tuple.ptr(), i)));
}

Loops loops_in_bytes(nb::handle loops, Index unit, Index itemsize) {
    Loops result;
    result.reserve(nb::len(loops));
    for (nb::handle loop : loops) {
        if (const Index count = number(loop, 0); count != 1)
            result.push_back({count, checked_multiply(number(loop, 1), unit),
                              checked_multiply(number(loop, 2), itemsize)});
    }
    return result;
}

void prepare(Program* self, const nb::sequence& boxes, const std::vector<Index>& units,
             Index itemsize, Index bytes, const std::string& isa, bool stream, bool intel) {
    std::vector<Box> all;
    all.reserve(nb::len(boxes));
    for (nb::handle box : boxes) {
        const Index source = number(box, 0), unit = units.at(source);
        all.push_back({source,
                       checked_multiply(number(box, 1), unit),
                       checked_multiply(number(box, 2), itemsize),
                       {itemsize, loops_in_bytes(box[3], unit, itemsize)}});
    }
    new (self)
        Program(std::move(all), Index(units.size()), bytes, {kernels_for(isa), stream, intel});
}

void run(const Program& program, nb::handle out, nb::handle inputs) {
    const nb::tuple held(inputs);  // keeps every array alive while the GIL is released
    char* target = target_of(out, program.bytes());
    std::vector<Source> sources;
    sources.reserve(held.size());
    for (nb::handle input : held) sources.push_back(source_of(input));
    const auto work = [&] { program.run(target, std::move(sources)); };
    program.bytes() < tuning::kReleaseGil ? work() : without_gil(work);
}

void gather(nb::handle out, nb::handle input, nb::handle table, Index src, nb::handle outer,
            nb::handle axis, nb::handle inner, Index unit, Index itemsize, const std::string& isa,
            bool stream) {
    const Gather job{checked_multiply(src, unit), loops_in_bytes(outer, unit, itemsize),
                     number(axis, 0), checked_multiply(number(axis, 1), unit),
                     Nest::simplified(itemsize, loops_in_bytes(inner, unit, itemsize))};
    const auto indices = indices_of(table);
    char* target = target_of(out, job.bytes(indices.second));
    const Source source = source_of(input);
    const Options options{kernels_for(isa), stream};
    without_gil([&] { job.run(target, source, indices.first, indices.second, options); });
}

}  // namespace
}  // namespace restride

NB_MODULE(_core, m) {
    using namespace restride;
    import_numpy();
    nb::set_leak_warnings(false);  // cached programs live until the process ends
    nb::class_<Program>(m, "Program").def("__init__", prepare).def("run", run);
    m.def("gather", gather);
    bind_computations(m);
    m.def("empty", empty);
    m.def("reserve", reserve);
    m.def("report_filled", report_filled);
    m.def("address", [](nb::handle array) { return std::uintptr_t(source_of(array).base); });
    m.def("view", view);
    m.def("borrow", borrow);
    m.def("call_key", call_key);
    m.def("writes_directly", writes_directly);
    m.def("freeze", freeze, nb::arg().none(), nb::arg());
    m.def("in_order", in_order);
    m.def("flatten", flatten, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
    m.attr("Answer") = make_answer_type();
    m.def("watch", watch);
    m.def("stop_watching", stop_watching);
    m.attr("CAN_WATCH") = prepare_watching();
    m.def("instruction_sets", instruction_sets);
    m.def("is_intel", is_intel);
    m.def("set_threads", set_threads);
    m.def("get_threads", get_threads);
    m.def("set_pool_limit", pool::set_limit);
    m.def("pool_bytes", pool::idle_bytes);
    m.def("clear_pool", pool::clear);
}

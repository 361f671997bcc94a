#include "compute.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "computation.h"
#include "gil.h"
#include "system/cpu_features.h"
#include "tuning.h"

namespace restride {

namespace {

using Numbers = std::vector<Index>;
// As _core.pyi describes them.
using GivenOperand = std::tuple<Index, Index, std::uint8_t, int, Index, Index>;
using GivenInstruction = std::tuple<std::uint8_t, std::uint8_t, std::vector<int>>;
using GivenAxis = std::tuple<Index, Index, Numbers>;
using GivenBox = std::tuple<std::vector<GivenOperand>, std::vector<GivenInstruction>, Index,
                            Numbers, std::vector<GivenAxis>>;

ComputedBox in_bytes(const GivenBox& given, const Numbers& units, Index itemsize) {
    const auto& [operands, instructions, dst, starts, axes] = given;
    ComputedBox box{checked_multiply(dst, itemsize), itemsize, {}, {}, {}};
    for (const auto& [source, width, type, index, length, step] : operands) {
        const Index unit = units.at(source), start = starts.at(box.operands.size());
        box.operands.push_back({source, checked_multiply(start, unit), width, Type(type), index,
                                length, checked_multiply(step, unit)});
    }
    for (const auto& [op, type, arguments] : instructions) {
        Instruction instruction{Op(op), Type(type), {-1, -1, -1}};
        std::copy_n(arguments.begin(), std::min<std::size_t>(3, arguments.size()),
                    instruction.arguments);
        box.instructions.push_back(instruction);
    }
    for (const auto& [count, step, steps] : axes) {
        Axis& axis = box.axes.emplace_back(Axis{count, checked_multiply(step, itemsize), {}});
        for (const Operand& operand : box.operands)
            axis.src.push_back(checked_multiply(steps.at(axis.src.size()), units[operand.source]));
    }
    return box;
}

void prepare(Computation* self, const std::vector<GivenBox>& boxes, const Numbers& units,
             Index itemsize, Index output_bytes, const std::string& isa, bool stream, bool intel) {
    std::vector<ComputedBox> all;
    for (const GivenBox& box : boxes) all.push_back(in_bytes(box, units, itemsize));
    new (self) Computation(std::move(all), Index(units.size()), output_bytes,
                           {kernels_for(isa), stream, intel});
}

Source bytes_or_array(nb::handle input) {
    if (!PyBytes_CheckExact(input.ptr())) return source_of(input);
    return {PyBytes_AS_STRING(input.ptr()), {0, PyBytes_GET_SIZE(input.ptr())}};
}

int compute(nb::handle out, Index bytes, nb::handle given) {
    std::vector<nb::tuple> held;  // keeps every object alive while the GIL is released
    std::vector<Computation::Part> parts;
    for (nb::handle item : given) {
        const nb::tuple part = held.emplace_back(item);
        if (part.size() != 3) throw nb::type_error("expected a computation, an offset and inputs");
        parts.push_back({&nb::cast<const Computation&>(part[0]), nb::cast<Index>(part[1]), {}});
        for (nb::handle input : held.emplace_back(nb::handle(part[2])))
            parts.back().sources.push_back(bytes_or_array(input));
    }
    char* target = out.is_none() ? nullptr : target_of(out, bytes);
    int findings = 0;
    const auto work = [&] { findings = Computation::run(std::move(parts), target, bytes); };
    bytes < tuning::kReleaseGil ? work() : without_gil(work);
    return findings;
}

}  // namespace

void bind_computations(nb::module_& m) {
    nb::class_<Computation>(m, "Computation").def("__init__", prepare);
    m.def("compute", compute, nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace restride

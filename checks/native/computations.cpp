// Replays the computations that computations.py recorded, with every kernel, and with each buffer
// against an unreadable page. A result must have the recorded bits, unless the kernel has doubts.
#include <cstdio>
#include <cstring>
#include <string>

#include "computation.h"
#include "guarded.h"
#include "system/cpu_features.h"
#include "system/thread_pool.h"

using namespace restride;

namespace {

Index next() {
    Index number = -1;
    return std::fread(&number, sizeof number, 1, stdin) ? number : -1;
}

ComputedBox read_box() {
    ComputedBox box{next(), next(), {}, {}, {}};
    box.operands.resize(next()), box.instructions.resize(next()), box.axes.resize(next());
    for (Operand& operand : box.operands)
        operand = {next(), next(), next(), Type(next()), int(next()), next(), next()};
    for (Instruction& instruction : box.instructions)
        instruction = {Op(next()), Type(next()), {int(next()), int(next()), int(next())}};
    for (Axis& axis : box.axes) {
        axis = {next(), next(), std::vector<Index>(box.operands.size())};
        for (Index& step : axis.src) step = next();
    }
    return box;
}

struct Bytes {
    Bytes() : low(next()), data(next(), 0) {
        if (std::fread(data.data(), 1, data.size(), stdin) != data.size()) std::abort();
    }
    Index low;
    std::string data;
};

}  // namespace

int replay_computations() {
    set_threads(4);
    Index cases = 0, runs = 0, doubts = 0, failures = 0;
    for (Index recorded; (recorded = next()) >= 0; ++cases) {
        std::vector<ComputedBox> boxes(next());
        for (ComputedBox& box : boxes) box = read_box();
        const std::vector<Bytes> inputs(next());
        const std::string expected = Bytes().data;
        const Index bytes = expected.size();
        for (const bool at_end : {false, true}) {
            std::vector<std::unique_ptr<Guarded>> memory;
            std::vector<Source> sources;
            for (const auto& [low, data] : inputs) {
                char* start =
                    memory.emplace_back(std::make_unique<Guarded>(data.size(), at_end))->data;
                std::memcpy(start, data.data(), data.size());
                sources.push_back({start - low, {low, low + Index(data.size())}});
            }
            const Guarded out(bytes, at_end);
            for (const std::string& isa : instruction_sets()) {
                for (const bool stream : {false, true}) {
                    std::memset(out.data, 0x5a, bytes);
                    const Computation computation(boxes, inputs.size(), bytes,
                                                  {kernels_for(isa), stream, at_end});
                    const int found =
                        Computation::run({{&computation, 0, sources}}, out.data, bytes);
                    const bool has_doubt = found & Computation::kDoubt;
                    ++runs, doubts += has_doubt && !recorded;
                    if (has_doubt ||
                        (found == recorded && !std::memcmp(out.data, expected.data(), bytes)))
                        continue;
                    std::printf("computation %d is wrong on %s, with findings %d for %d\n",
                                int(cases), isa.c_str(), found, int(recorded));
                    ++failures;
                }
            }
        }
    }
    std::printf("%d computations, %d runs wrong, %d in needless doubt\n", int(cases), int(failures),
                int(doubts));
    return failures || !cases || doubts > runs / 100;
}

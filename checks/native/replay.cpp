// Replays recorded plans on the core alone, against a naive loop, with every kernel and with each
// buffer against an unreadable page: first at its start, then at its end.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <random>
#include <thread>

#include "guarded.h"
#include "jobs/gather.h"
#include "program.h"
#include "system/cpu_features.h"
#include "system/thread_pool.h"

using namespace restride;

namespace {

struct Case {
    Index bytes, sources;
    std::vector<Box> boxes;
};

bool read(Case& c) {
    Index count, loops;
    if (!(std::cin >> c.bytes >> c.sources >> count)) return false;
    c.boxes.assign(count, {});
    for (Box& box : c.boxes) {
        std::cin >> box.source >> box.src >> box.dst >> box.nest.width >> loops;
        box.nest.loops.resize(loops);
        for (Loop& loop : box.nest.loops) std::cin >> loop.count >> loop.src >> loop.dst;
    }
    return true;
}

// Each source has exactly the bytes that its boxes reach.
std::vector<Range> reaches(const Case& c) {
    std::vector<Range> ranges(c.sources, Range{0, 0});
    for (const Box& box : c.boxes) {
        Range r{box.src, box.src + box.nest.width};
        for (const Loop& loop : box.nest.loops)
            (loop.src < 0 ? r.lo : r.hi) += (loop.count - 1) * loop.src;
        Range& all = ranges[box.source];
        all = all.size() ? Range{std::min(all.lo, r.lo), std::max(all.hi, r.hi)} : r;
    }
    return ranges;
}

bool passes(const Case& c, bool at_end, bool intel, std::minstd_rand& random) {
    std::vector<std::unique_ptr<Guarded>> inputs;
    std::vector<Source> sources;
    for (const Range range : reaches(c)) {
        char* data = inputs.emplace_back(std::make_unique<Guarded>(range.size(), at_end))->data;
        std::generate_n(data, range.size(), [&] { return char(random() >> 8); });
        sources.push_back({data - range.lo, range});
    }
    std::vector<char> expected(c.bytes);
    for (const Box& box : c.boxes) {
        for_each_position(box.nest.loops, [&](Index src, Index dst) {
            std::memcpy(&expected[box.dst + dst], sources[box.source].base + (box.src + src),
                        box.nest.width);
        });
    }
    const Guarded out(c.bytes, at_end);
    for (const std::string& isa : instruction_sets()) {
        for (const bool stream : {false, true}) {
            std::memset(out.data, 0x5a, c.bytes);
            Program(c.boxes, c.sources, c.bytes, {kernels_for(isa), stream, intel})
                .run(out.data, sources);
            if (std::memcmp(out.data, expected.data(), c.bytes)) return false;
        }
    }
    return true;
}

bool gather_passes(bool at_end, std::minstd_rand& random) {
    const Index rows = 1 + random() % 40, length = 1 + random() % 50, width = 1 + random() % 70;
    std::vector<Index> indices(1 + random() % 600);
    for (Index& index : indices) index = random() % length;
    const Index count = indices.size(), bytes = rows * length * width;
    const Gather job{0, {{rows, length * width, 0}}, length, width, {width, {}}};
    const Guarded in(bytes, at_end), out(job.bytes(count), at_end);
    std::generate_n(in.data, bytes, [&] { return char(random() >> 8); });
    for (const std::string& isa : instruction_sets()) {
        std::memset(out.data, 0x5a, job.bytes(count));
        job.run(out.data, {in.data, {0, bytes}}, indices.data(), count, {kernels_for(isa), true});
        for (Index i = 0; i < rows * count; ++i) {
            const Index from = i / count * length + indices[i % count];
            if (std::memcmp(out.data + i * width, in.data + from * width, width)) return false;
        }
    }
    return true;
}

}  // namespace

int replay_computations();  // in computations.cpp

int main(int arguments, char**) {
    if (arguments > 1) return replay_computations();
    std::vector<Case> cases;
    for (Case c; read(c);) cases.push_back(c);
    set_threads(4);
    std::atomic<std::size_t> next{0}, failures{0};
    const auto work = [&] {
        for (std::size_t i; (i = next++) < cases.size();) {
            std::minstd_rand random(i + 1);
            for (const bool at_end : {false, true}) {
                const bool intel = at_end == i % 2;  // each maker's tiles, at one end or the other
                if (passes(cases[i], at_end, intel, random) &&
                    (i % 8 || gather_passes(at_end, random)))
                    continue;
                std::printf("case %zu is wrong\n", i);
                ++failures;
            }
        }
    };
    std::thread other(work);  // two callers contend for the pool
    work();
    other.join();
    std::printf("%zu plans, %zu wrong, on", cases.size(), failures.load());
    for (const std::string& isa : instruction_sets()) std::printf(" %s", isa.c_str());
    std::puts("");
    return failures || cases.empty();
}

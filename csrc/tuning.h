// The core's thresholds, each with the reason or the measurement that set it. They change only the
// speed, never the result. A speed such as 0.75 is a share of the copy limit. Unless a comment says
// otherwise, it was measured on one Zen 4 core with a streamed output of 32 MiB. Figures for Intel
// are from two Emerald Rapids cores, with transposes of 4 to 200 MiB, and those for Zen 3 from one
// core with AVX2, on the workloads of bench/generated.py. Sizes are in bytes.
#pragma once

#include "kernels/kernels.h"

namespace restride::tuning {

// Threads and tasks

// A smaller copy is over before another thread can take the GIL.
constexpr Index kReleaseGil = 16 << 10;
// One thread copies this much in the time that a sleeping thread takes to wake.
constexpr Index kBytesPerThread = 256 << 10;
// A thread spins for about as long as it would take to sleep and wake.
constexpr int kSpinMicroseconds = 50;
// Every thread gets a few tasks, so that the threads finish together.
constexpr Index kTasksPerThread = 4;
constexpr Index kMinTask = 64 << 10, kTaskBytes = 256 << 10, kMaxTask = 4 << 20;
// Where two tasks meet, each run has a line that is streamed in two parts. So a task of tiles grows
// until its runs are this long.
constexpr Index kTaskRun = 8 << 10;
// Groups that share source lines take turns on this much of the source, which stays in L2. On
// Zen 3, a padded space_to_batch of 150 MB ran half again as fast for it.
constexpr Index kSourceWindow = 128 << 10, kMinTurn = 16 << 10;

// An output that is new memory gets this many bytes of pages in one system call. On Zen 3, a batch
// of 37 MiB went to new shared memory in 22 ms that way, and in 36 ms with a fault for each page.
constexpr Index kFaultedTogether = 4 << 20;

// Direct copy or tiles

// In a shorter run, too many of the lines are only partly written for streaming to pay.
constexpr Index kWorthStreaming = 1024;
// A run this long is streamed straight from its source (0.97), not through a tile (0.75).
constexpr Index kLongRun = 8 << 10;
// Copying less takes less time than choosing a tile.
constexpr Index kWorthTiling = 16 << 10;
// Within L2, a transpose is faster direct (0.58) than in tiles (0.36), if its kernel takes at most
// kCheapCycles for each line in output order. At 5 MiB, tiles are steadier.
constexpr Index kInCache = 2 << 20;
constexpr double kCheapCycles = 12;
// Only tiles have interleaves. On Zen 3 they split channels or columns in the cache 1.5 to 3 times
// as fast as a direct shuffle, so elements narrower than a lane have a lower limit there.
constexpr double kCheapCyclesIfNarrow = 6;
// A direct copy prefetches nothing. Pieces narrower than kWidePiece ran at 0.39 direct and 0.35 in
// tiles from L3, but at 0.36 and 0.50 from memory, where a source past kNearCache is likely to be.
constexpr Index kNearCache = 6 << 20, kWidePiece = 128;
// A loop scatters if its source step is below the first of these, and its output step is above the
// second. A direct copy would then fetch source lines more than once, or in short pieces.
constexpr Index kScatterSource = 256, kScatterOutput = 512;
// The hardware prefetcher cannot follow reads that change direction more often than this. Such a
// flip ran at 0.07 direct, and at 0.15 in tiles.
constexpr Index kZigzag = 4096;

// Direct copies

// A window of the output stays in L1 while every box writes its share of it. With many boxes it
// grows by kWindowPerBox for each, to pay for the visit.
constexpr Index kWindow = 16 << 10, kWindowPerBox = 128;
// With more interleaved boxes than this, each gets too little of a window, and tiles are used.
constexpr Index kManyBoxes = 32;
// A direct copy visits each of its boxes in every window, so their number is limited.
constexpr Index kMaxDirectBoxes = 512;

// Groups of boxes

// A box with runs this long leaves few lines partly written, so it needs no group.
constexpr Index kOwnRun = 8 << 10;
constexpr Index kMaxCell = 16 << 10;  // two cells fit the largest tile
constexpr Index kMaxPieces = 32;      // each piece costs a call for every tile
constexpr Index kCutsPerBox = 64;     // with more cuts, grouping takes longer than it saves

// The shape of a tile

// A tile may grow to kLargeTile while its runs are shorter than kMinRun, to kMediumTile while they
// are shorter than kGoodRun, and otherwise to kSmallTile. Transposes of 1- to 24-byte elements ran
// at 0.33, 0.39, 0.41 and 0.42 in tiles of 4, 8, 16 and 32 KiB, but float32 is faster in the small
// tiles, which stay in L1.
constexpr Index kMinRun = 256, kGoodRun = 1024;
constexpr Index kSmallTile = 8 << 10, kMediumTile = 20 << 10, kLargeTile = 32 << 10;
constexpr Index kBytesPerPiece = 512;  // a tile of many pieces grows, to pay for their calls
// Source runs may be this many times shorter than output runs, since the next tile continues them.
constexpr Index kRunRatio = 4;
// Intel's L2 chooses a set by the address within a way alone. Rows that lie a large power of two
// apart share few sets, and too many of them evict each other before they are read. Rows 64 KiB
// apart ran at 0.48 in tiles of 64 rows, and at 0.73 in tiles of 32.
constexpr Index kWays = 16, kWayBytes = 128 << 10, kConflictStep = 1024;
// A tile takes output rows this short whole, so that they join into one run, and may grow to
// kJoinedTile for it. That made byte transposes with such rows 2.4 times as fast.
constexpr Index kShortRow = 640, kJoinedTile = 96 << 10;
constexpr Index kShortRowOnZen3 = 1024;  // where a quarter turn with rows of 700 gained 45%

// The order of tiles

// Scattered reads cost more than scattered writes. So tiles follow the source, in a strip, for as
// long as a task still writes runs of this length. Permuting rows of 1.5 KiB ran at 0.56 in output
// order and at 0.8 in strips. Runs a quarter as long made transposes 17% slower.
constexpr Index kStripRun = 4096;
// A strip ends at a loop whose output step is shorter than this, so that the lines between its rows
// can be completed. That made permutations of 200 MiB 5% faster.
constexpr Index kNearRows = 4096;

// Prefetching

// How far ahead a tiled copy prefetches. The workloads ran 8% faster two tiles ahead than one.
constexpr Index kPrefetchBytes = 24 << 10;
constexpr Index kMaxPrefetchLines = 4096;  // for one tile: a quarter of L2
// The processor drops a prefetch when too many are under way, which happens with the fast AVX-512
// kernels. So a tile with this many runs prefetches each line twice, while it is built and while it
// is written: permutations of 200 MiB ran 9% faster. With AVX2 on Zen 1 they gained nothing, and
// chains lost 2%.
constexpr Index kManyRuns = 8;
// A larger output has probably left the cache, and prefetching its lines pays too. Intel's L3 is
// slow enough that it pays for anything beyond L2: 4 to 6 MiB from memory ran 23% faster.
constexpr Index kColdOutput = 6 << 20, kColdOutputOnIntel = 2 << 20;
// On Zen 3 a prefetch costs as much as building a line. So below this size, where the source may
// well be in L3, runs that the processor can predict are left to it: outputs of 6 to 12 MiB ran a
// quarter faster, and streamed shuffles 15% faster. From memory that lost a tenth.
constexpr Index kColdSource = 28 << 20;
constexpr Index kPredictable = 256, kPredictableStreamed = 512, kFewRuns = 8;
// How far ahead a long run prefetches. The longer distance made it 10% faster with AVX-512. With
// AVX2 on Zen 1, the shorter was 5% faster than the longer.
constexpr Index kRunPrefetchAvx512 = 2048, kRunPrefetch = 768;
// A load waits for a recent streamed store to the same offset in another page (4K aliasing). On
// Zen 1, a tile streamed to 64 bytes past its own offset ran at 0.51, and at 0.85 from this
// distance on. A run that is nearer is streamed backwards.
constexpr Index kAliasDistance = 256;

// Choosing kernels. The estimates in select/ are cycles with everything in L1.

constexpr double kCallCycles = 30;
constexpr Index kWholeRun = 1024;      // a longer run is copied as plain bytes, and cut anywhere
constexpr Index kShuffleBytes = 1024;  // the most that one period of a shuffle writes
constexpr Index kMaxRows = 4096;       // on each side of a transpose
constexpr Index kMaxMoves = 256;       // pieces in one unit of a move
// Moving fewer pieces than this takes under 1 us, and making a kernel's tables takes 20.
constexpr Index kWorthTables = 2048;
// This many rows at the same offset in their pages fill a set of L1. A float16 transpose of such
// rows ran 30% faster on Zen 3 when it read half as many at a time.
constexpr Index kWaysInL1 = 8;
// Packing a source first takes two passes, so at least this many cycles for each line. It is chosen
// if it takes less than kPackingShare of the time of one pass.
constexpr double kWorthPacking = 12, kPackingShare = 0.8;
// Copying less takes less time than making an interleave's tables.
constexpr Index kWorthInterleaving = 128 << 10;
// An interleave also saves calls and short loops, which the estimates hardly count. With this
// factor in its favour, the chains that took one ran 20% faster with AVX2. With 2 they gained a
// tenth less.
constexpr double kInterleaveBonus = 1.2;

// Computed boxes. These were measured with AVX2 on two Zen 3 cores.

// The bytes that a tile's elements take, in all its large operands or in its result. A tile that is
// read where it lies needs no room in L1, and a large one has fewer rows to start: the pipelines
// ran at 0.25, 0.26 and 0.29 in tiles of 24, 64 and 128 KiB.
constexpr Index kComputedTile = 128 << 10;
// Its source runs grow to this length, as its output runs do. A transpose to float16 ran at 0.21
// with runs of 64 bytes, and at 0.32 with 1024.
constexpr Index kComputedSourceRun = 1024;
// Output runs that are not whole lines grow this many times longer than the source's. Patches of 14
// by 14 pixels ran at 0.06 without that.
constexpr Index kRaggedRatio = 16;
// A shorter output run is streamed only if it is whole lines.
constexpr Index kComputedRun = 256;
// Each task makes its tables again, so tasks are large. Boxes that interleave take turns in smaller
// ones, so that the second finds their source in L2.
constexpr Index kComputedTask = 1 << 20, kInterleavedTask = 64 << 10;
// A row of this many elements pays for its call, so a longer one is not worth a copy of an operand.
constexpr Index kLongRow = 1024;
// Shorter rows of whole units are computed two at a time, in one call.
constexpr Index kMaxColumns = 16;
// Where a formula has several chains, each takes this many units before the next one starts.
constexpr Index kChainUnits = 16;
// A table serves an 8-bit operand if the chains take more cycles than this for eight elements.
// Looking up took 0.27 ns an element, two divisions 0.23, and two verified multiplications 0.10.
constexpr double kTableCycles = 9;
// If an index picks this much, a tile takes one index, so that the next can be prefetched.
constexpr Index kPickedBlock = 2 << 10;
// Kernels that a thread remembers for the tiles of computed boxes: enough for every remainder.
constexpr Index kKnownKernels = 512;

}  // namespace restride::tuning

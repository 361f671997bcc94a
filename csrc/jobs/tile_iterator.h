// Iterates over the tiles of a TileShape, and works out the offsets of each.
#pragma once

#include <algorithm>

#include "jobs/tile_shape.h"

namespace restride {

struct Tile {
    Index number;
    Index slot;  // its position in its strip
    std::size_t variant;
    bool follows_on;  // it is next to the previous tile, along the fastest digit
    Index* offsets;   // in each piece's source, and last in the output
};

class TileIterator {
  public:
    // The tile numbered `first` must start a strip. `offsets` is the length of each tile's offsets.
    TileIterator(const TileShape& shape, Index first, Index offsets)
        : shape_(shape), offsets_(offsets), number_(first) {
        std::fill_n(starts_, shape.axes.size(), 0);
        for (std::size_t i = 0; i < shape.digits.size(); ++i) {
            const TileShape::Digit& digit = shape.digits[i];
            counters_[i] = first % digit.count, first /= digit.count;
            starts_[digit.axis] += counters_[i] * digit.scale;
        }
    }

    // Fills in the tile that follows `before`. Past the last tile, only `number` is valid.
    void next(Tile& tile, const Tile& before) {
        if (plain_steps_) {
            --plain_steps_;
            const TileShape::Digit& digit = shape_.digits[0];
            const Index* steps = shape_.axes[digit.axis].steps.data();
            for (Index k = 0; k < offsets_; ++k)
                tile.offsets[k] = before.offsets[k] + digit.scale * steps[k];
            tile.variant = before.variant, tile.follows_on = true;
        } else {
            while (number_ < shape_.tiles && !locate(tile)) count();
        }
        tile.number = number_, tile.slot = slot_;
        count();
    }

  private:
    void count() {
        ++number_;
        if (++slot_ == shape_.strip) slot_ = 0;
        Index* counter = counters_;
        for (const TileShape::Digit& digit : shape_.digits) {
            starts_[digit.axis] += digit.scale;
            if (++*counter < digit.count) return;
            *counter++ = 0, starts_[digit.axis] -= digit.count * digit.scale;
        }
    }

    // Works out the current tile. Returns false if its strip has run past the end of an axis.
    bool locate(Tile& tile) {
        std::fill_n(tile.offsets, offsets_, 0);
        tile.variant = 0, tile.follows_on = false;
        for (std::size_t i = 0; i < shape_.axes.size(); ++i) {
            const TileShape::Axis& axis = shape_.axes[i];
            if (starts_[i] >= axis.count) return false;
            if (starts_[i] + axis.block > axis.count) tile.variant += axis.last_variant;
            for (Index k = 0; k < offsets_; ++k) tile.offsets[k] += starts_[i] * axis.steps[k];
        }
        if (shape_.digits.empty()) return true;
        const TileShape::Digit& digit = shape_.digits[0];
        const TileShape::Axis& axis = shape_.axes[digit.axis];
        const Index room = (axis.count - axis.block - starts_[digit.axis]) / digit.scale;
        plain_steps_ = std::clamp(room, Index{0}, digit.count - 1 - counters_[0]);
        tile.follows_on = counters_[0] > 0;
        return true;
    }

    static constexpr int kMaxDigits = 64;  // each at least doubles the number of tiles

    const TileShape& shape_;
    Index offsets_, number_, slot_ = 0;
    Index plain_steps_ = 0;  // coming tiles that differ only by a step of the fastest digit
    Index counters_[kMaxDigits], starts_[kMaxDigits];
};

}  // namespace restride

// Runs a group a tile at a time, prefetching a later tile's lines throughout.
#pragma once

#include "jobs/job.h"
#include "jobs/tile_shape.h"

namespace restride {

class TiledCopy : public Job {
  public:
    // A task writes at most about `task_bytes`.
    TiledCopy(const BoxGroup&, std::shared_ptr<const TileShape>, Index task_bytes, const Options&);

    Index tasks() const override { return ceil_div(shape_->tiles, tiles_per_task_); }
    void run(Index task, char* out, const Source* sources) const override;
    // The offset at which a task starts to read the source of the group's largest piece.
    Index position(Index task) const;

  private:
    struct Input {
        Index source, src;
    };
    struct Workspace;

    std::vector<Input> inputs_;
    std::size_t largest_;
    Index dst_;
    std::shared_ptr<const TileShape> shape_;
    Options options_;
    Index tiles_per_task_, scratch_bytes_;
    std::size_t lead_;  // how many tiles ahead it prefetches
};

}  // namespace restride

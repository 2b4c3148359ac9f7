#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "record/skip_log.hpp"
#include "stages/held.hpp"
#include "stages/rows.hpp"
#include "stages/stage.hpp"
#include "world/world.hpp"

namespace stallmap::stages {

/// What prep threads need. They share it.
struct PrepSetup {
  StageKind stage;
  base::Bytes tensor_size = 0;
  int threads = 1;
  std::uint64_t seed = 0;
  /// The same on every rank, so that ranks differ only by their hardware. At least one is usable.
  Held held{};
  /// Room for the tensors of a few batches, and for at least one for each thread.
  std::shared_ptr<base::AlignedBuffer> tensors{};
  std::shared_ptr<record::SkipLog> skipped{};

  [[nodiscard]] std::span<std::byte> tensor(std::size_t index) const {
    return tensors->bytes().subspan(index * tensor_size, tensor_size);
  }
};

/// Notes a sample that could not be used. Throws a MeasurementError if there have been too many `in_a_row`.
void skip_flawed(const PrepSetup& setup, Flaw flaw, std::string_view name, std::size_t in_a_row);

/// Collective. stage_kind(), with a fixed cost sized on the median rank so that a slow CPU shows.
StageKind open_stage(world::World& world, const std::string& name, const std::string& python, bool pickled);

/// Starts what the setup's threads need, so that it is in no measured time.
void get_ready(world::World& world, const PrepSetup& setup);

/// Collective. P: every rank prepares the held samples over and over.
PrepRow measure_prep(world::World& world, base::Seconds duration,
                     const std::shared_ptr<const PrepSetup>& setup);

}  // namespace stallmap::stages

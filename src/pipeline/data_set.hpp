#pragma once

#include <memory>
#include <string>

#include "io/scratch_folder.hpp"
#include "io/shard.hpp"
#include "pipeline/request.hpp"
#include "pipeline/sample_choice.hpp"
#include "world/placement.hpp"

namespace stallmap::pipeline {

/// The files of a run. The list is the same on every rank, and the folder may differ.
struct DataSet {
  std::string folder;
  Samples samples;
  bool complete = true;  ///< whether the list is the whole tree
  bool synthetic = false;
  std::shared_ptr<core::SkipLog> skipped = std::make_shared<core::SkipLog>();
};

inline constexpr std::size_t kScratchFiles = 128;

/// Collective. Rank 0 lists the folder, for about `time` at most, and shares the list. Throws a UsageError if a
/// rank cannot read the folder or it holds no samples.
DataSet find_data_set(world::World& world, const Request& request, core::Seconds time);

/// Collective. The same, but returns that error's message, and then leaves `data` alone.
std::string try_data_set(world::World& world, const Request& request, core::Seconds time, DataSet& data);

/// What write_scratch_set() will make.
DataSet describe_scratch_set(const Request& request);

/// Collective. One rank on each node writes synthetic photographs into a new folder, which it keeps in
/// `scratch`.
DataSet write_scratch_set(world::World& world, const Request& request, const world::Placement& placement,
                          std::optional<io::ScratchFolder>& scratch);

/// Collective. What every rank has skipped so far, each file once. Only rank 0's has rows.
core::Table gather_skipped(world::World& world, const DataSet& data);

}  // namespace stallmap::pipeline

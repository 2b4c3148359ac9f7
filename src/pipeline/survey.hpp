#pragma once

#include <memory>
#include <vector>

#include "io/shard.hpp"
#include "prep/prep_probe.hpp"

namespace stallmap::pipeline {

/// A first look at the samples: some to hold in memory, and rough costs to plan the run's time with.
struct Survey {
  std::vector<prep::HeldSample> held;
  core::Seconds read_time{};  ///< of one sample, on one thread
  core::Seconds prep_time{};
};

/// Collective. Every rank reads the same random samples, for about `time` at most. Throws a UsageError if the
/// stage can use none of them.
Survey survey_samples(world::World& world, const std::shared_ptr<io::Shard>& shard,
                      const prep::StageKind& stage, core::Bytes tensor_size, core::Seconds time);

/// The same on this rank alone.
Survey survey_alone(world::World& world, const std::shared_ptr<io::Shard>& shard, const prep::StageKind& stage,
                    core::Bytes tensor_size, core::Seconds time);

}  // namespace stallmap::pipeline

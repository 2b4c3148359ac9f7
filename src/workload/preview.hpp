#pragma once

#include <memory>
#include <vector>

#include "stages/prep_probe.hpp"
#include "workload/data_set.hpp"

namespace stallmap::workload {

/// A first look at the samples: some to hold in memory, and rough costs to plan the run's time with.
struct Preview {
  stages::Held held;
  base::Seconds read_time{};  ///< of one sample, on one thread
  base::Seconds prep_time{};
  base::Bytes tensor_size = 0;
};

/// Collective. The stage that the request and the samples call for.
stages::StageKind open_stage(session::Session& session, const Request& request, const DataSet& data);

/// What a sample takes in a batch, as far as that is known before the stage has run.
base::Bytes expected_tensor_size(const Request& request, const stages::StageKind& stage,
                                 base::Bytes sample_size);

/// Collective. Every rank reads the same random samples, for about `time` at most. Throws a UsageError if the
/// stage can use none of them.
Preview preview_samples(world::World& world, const Request& request, const DataSet& data,
                        const stages::StageKind& stage, base::Seconds time);

/// The same on this rank alone.
Preview preview_alone(world::World& world, const Request& request, const DataSet& data,
                      const stages::StageKind& stage, base::Seconds time);

}  // namespace stallmap::workload

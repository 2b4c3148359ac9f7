#pragma once

#include <memory>

#include "collectives/transport/step_traffic.hpp"
#include "io/data/rank_files.hpp"
#include "run/step_runner.hpp"
#include "workload/request.hpp"
#include "workload/sample_choice.hpp"

namespace stallmap::run {

/// The sizes of one rank's pipeline.
struct Sizes {
  /// `cpus` is the rank's allowance.
  Sizes(const workload::Request& request, base::Bytes tensor_size, const workload::Samples& samples,
        double cpus);

  int prep_threads;
  std::size_t ring_batches;
  std::size_t read_ahead_files;
  base::Bytes tensor;
  base::Bytes batch;
  /// About all that the rank will allocate on the host, but for an emulated device's collectives.
  double host_memory = 0;
};

/// All that the probes of `run` work with. Members go in reverse order, which matters: the communicator must be
/// aborted before any device memory is freed.
struct Training {
  std::unique_ptr<device::Device> device;
  std::shared_ptr<data::RankFiles> files;
  std::optional<LoaderPlan> loader;  ///< with --workers
  std::shared_ptr<stages::PrepSetup> prep;
  std::unique_ptr<device::Trainer> trainer;
  device::StepWork work;
  base::Seconds memory_time{};  ///< of the step's memory-bound passes alone, on the median GPU
  std::size_t buckets = 1;
  double exposed_share = 0;  ///< of the collectives' time, in calls that may never overlap
  std::optional<Checkpoints> checkpoints;
  std::unique_ptr<transport::StepTraffic> traffic;  ///< null on a single rank, like the communicator
  std::unique_ptr<transport::Communicator> communicator;
};

/// Collective. Gives every rank the workload's own work, or else that which takes the step time on the median
/// GPU. Returns the step time.
base::Seconds size_work(world::World& world, Training& training, const workload::Request& request);

}  // namespace stallmap::run

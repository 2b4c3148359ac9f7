#pragma once

#include <optional>

#include "collectives/transport/step_traffic.hpp"
#include "run/checkpoints.hpp"
#include "run/step_log.hpp"
#include "run/training_loop.hpp"
#include "session/sampling.hpp"

namespace stallmap::run {

/// The parts of a training step. A rung of the ladder leaves some out, as null.
struct StepParts {
  device::Trainer* trainer = nullptr;
  transport::Communicator* communicator = nullptr;
  const transport::StepTraffic* traffic = nullptr;  ///< with the communicator
  std::size_t buckets = 1;
  bool overlap = true;
  BatchSource* batcher = nullptr;  ///< only with a trainer
  base::Workers* readers = nullptr;
  std::string a_read{};                ///< with the readers: what to call a wait for them
  Checkpoints* checkpoints = nullptr;  ///< their pauses are in no step's time
  TrainingLoop* loop = nullptr;        ///< with a batcher that is its loader
};

/// Drives one rank's steps from the main thread: wait for the batch, compute, all-reduce. Whenever it waits, it
/// also moves the all-reduce along and starts the next batch's copy.
class StepRunner final : public session::Sampler {
 public:
  StepRunner(world::World& world, const StepParts& parts);

  bool take(base::TimePoint cutoff) override;
  void hold() override { held_ = {last_, last_more_}; }
  void keep() override { log_.add(held_.first, held_.second); }

  [[nodiscard]] const record::StepCosts& last() const { return last_; }
  [[nodiscard]] const StepLog& log() const { return log_; }
  /// Waits until the device has let go of the batcher's memory.
  void drain();

 private:
  bool await_batch(base::TimePoint cutoff);
  const device::Event* queue_step();
  /// `wanted`: the step is waiting for it.
  base::Poll feed(bool wanted = false);

  world::World* world_;
  StepParts parts_;
  StepLog log_;
  record::StepCosts last_;
  std::optional<LoopRow> last_more_;
  std::pair<record::StepCosts, std::optional<LoopRow>> held_;
  std::optional<Batch> next_batch_;  ///< on its way to the device, or there
  bool copying_ = false;
  std::optional<base::TimePoint> last_end_;
  base::Seconds last_cpu_{};
};

}  // namespace stallmap::run

#pragma once

#include "base/noise.hpp"
#include "device/device.hpp"
#include "run/worker_loader.hpp"
#include "workload/loop.hpp"
#include "world/world.hpp"

namespace stallmap::run {

/// What a PyTorch job's training process does in a step, beside waiting for its batch, its GPU and its peers.
class TrainingLoop {
 public:
  /// `work` is the trainer's for a batch of the usual size.
  TrainingLoop(world::World& world, const workload::Loop& loop, WorkerLoader& loader, device::Trainer& trainer,
               const device::StepWork& work, std::uint64_t seed);

  /// The loop's own code, and the start of an epoch if one is due. `has_batch`: the loop has taken it already.
  void before_batch(bool has_batch);
  void after_batch(const Batch& batch);
  /// Spends the CPU time that launching that share of the step's kernels takes, and calls `serve` meanwhile.
  void launch(double share, const std::function<void()>& serve);
  /// The step's account, once its compute has taken so long.
  LoopRow finish(double compute_seconds);

  [[nodiscard]] bool runs_ahead() const { return loop_->runs_ahead && !loader_->epoch_ended(); }

 private:
  /// Each returns how long it took.
  double pause(double seconds);
  double work_until(base::Seconds cpu_time, const std::function<void()>& serve);
  [[nodiscard]] double next_work();

  world::World* world_;
  const workload::Loop* loop_;
  WorkerLoader* loader_;
  device::Trainer* trainer_;
  device::StepWork work_;
  base::Noise noise_;  ///< the same on every rank
  double scale_ = 1;
  LoopRow row_;
  base::Seconds cpu_due_;  ///< the thread's CPU time when the last step's launches ended
  base::TimePoint first_launch_;
  base::TimePoint last_launch_;
};

}  // namespace stallmap::run

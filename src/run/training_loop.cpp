#include "run/training_loop.hpp"

#include "session/sampling.hpp"

namespace stallmap::run {

TrainingLoop::TrainingLoop(world::World& world, const workload::Loop& loop, WorkerLoader& loader,
                           device::Trainer& trainer, const device::StepWork& work, std::uint64_t seed)
    : world_(&world),
      loop_(&loop),
      loader_(&loader),
      trainer_(&trainer),
      work_(work),
      noise_(seed),
      cpu_due_(base::thread_cpu_time()) {}

double TrainingLoop::pause(double seconds) {
  const base::Stopwatch watch;
  if (seconds > 0) session::pause(*world_, base::Seconds(seconds));
  return watch.wall().count();
}

double TrainingLoop::work_until(base::Seconds cpu_time, const std::function<void()>& serve) {
  const base::Stopwatch watch;
  for (base::Seconds used; (used = base::thread_cpu_time()) < cpu_time; world_->keep_alive()) {
    stages::work_until(std::min<base::Seconds>(cpu_time, used + std::chrono::microseconds(250)));
    serve();
  }
  return watch.wall().count();
}

/// The ranks share out evenly spaced amounts, so that a few steps show the same wait for the longest as many
/// do.
double TrainingLoop::next_work() {
  const auto ranks = static_cast<std::uint64_t>(world_->size());
  const std::uint64_t place = (noise_() % ranks + static_cast<std::uint64_t>(world_->rank())) % ranks;
  const double offset = 2 * static_cast<double>(place + 1) / static_cast<double>(ranks + 1) - 1;
  return std::max(loop_->batch_work.of(world_->rank()) + loop_->uneven_work * offset, 0.01);
}

void TrainingLoop::before_batch(bool has_batch) {
  const workload::PerRank& prep = loop_->sample_cpu;
  row_ = {.work = next_work(),
          .prep_work = prep.own.empty() ? 1 : prep.of(world_->rank()) / std::max(prep.usual, 1e-6)};
  if (std::exchange(scale_, row_.work) != row_.work) trainer_->set_work(work_.times(row_.work));

  // A thread that wakes late has waited for a CPU, and not for the loop's code.
  row_.host_seconds = loop_->host_time.of(world_->rank());
  const double wanted = row_.host_seconds + loop_->unseen_time;
  row_.cpu_wait_seconds = pause(wanted) - wanted;
  if (!loader_->epoch_ended() || has_batch) return;
  row_.epochs = 1;
  row_.restart_cpu_seconds = work_until(base::thread_cpu_time() + base::Seconds(loop_->epoch_cpu), [] {});
  cpu_due_ += base::Seconds(loop_->epoch_cpu);
  row_.restart_other_seconds = pause(loop_->epoch_pause);
  loader_->begin_epoch();
}

void TrainingLoop::after_batch(const Batch& batch) {
  row_.storage_seconds = batch.more.storage_seconds;
  row_.queue_seconds = batch.more.queue_seconds;
  row_.blocked_seconds = batch.more.blocked_seconds;
  row_.handover_seconds = pause(loop_->handover);
  first_launch_ = base::now();
}

/// What the thread has spent on polling counts too, since a real loop sleeps where this one polls.
void TrainingLoop::launch(double share, const std::function<void()>& serve) {
  const base::Seconds whole(std::min(loop_->step_cpu, work_.time.count() * row_.work));
  work_until(cpu_due_ + whole * share, serve);
  last_launch_ = base::now();
  if (share >= 1) cpu_due_ = base::thread_cpu_time();
}

LoopRow TrainingLoop::finish(double compute_seconds) {
  row_.cpu_wait_seconds += std::max((last_launch_ - first_launch_).count() - compute_seconds, 0.0);
  return row_;
}

}  // namespace stallmap::run

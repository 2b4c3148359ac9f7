#include "run/checkpoints.hpp"

#include "io/data/cache_proof.hpp"
#include "io/data/scratch_folder.hpp"
#include "session/sampling.hpp"

namespace stallmap::run {
namespace {

base::Bytes own_part(const workload::CheckpointRequest& request, const world::World& world) {
  if (request.writers == workload::CheckpointRequest::Writers::all)
    return base::divide_up(request.size, static_cast<std::size_t>(world.size()));
  return request.writers == workload::CheckpointRequest::Writers::each || world.is_root() ? request.size : 0;
}

}  // namespace

Checkpoints::Checkpoints(world::World& world, const workload::CheckpointRequest& request,
                         std::uint64_t samples_in_epoch, std::size_t batch_size)
    : world_(&world),
      path_(request.folder.empty() ? data::scratch_parent() : request.folder),
      in_scratch_(request.folder.empty()),
      own_bytes_(own_part(request, world)),
      pause_(request.pause),
      writers_(request.writers == workload::CheckpointRequest::Writers::first ? 1 : world.size()),
      every_(request.every) {
  if (request.in_epochs)
    every_ *=
        std::max<std::int64_t>(static_cast<std::int64_t>(samples_in_epoch / batch_size) / world.size(), 1);
  if (own_bytes_ == 0) return;
  folder_ = session::off_main_thread(
      world, "the checkpoint folder " + path_,
      [path = path_](const auto& /*stop*/) { return std::make_shared<data::CheckpointFolder>(path); });
}

bool Checkpoints::after_step() {
  const bool due = ++steps_ % every_ == 0;
  if (due) write(true);
  return due;
}

void Checkpoints::make_sure_of_one() {
  if (rows_.empty()) write(false);
}

void Checkpoints::write(bool between_steps) {
  struct Shared {
    std::atomic<std::uint64_t> progress = 0;
    data::Written written;
  };
  const auto shared = std::make_shared<Shared>();
  world_->barrier();
  if (own_bytes_ > 0) {
    session::timed_off_main_thread(
        *world_, "a checkpoint write in " + path_, 1,
        [shared, path = path_, size = own_bytes_, share = 1.0 / writers_, limit = limit_](int /*index*/,
                                                                                          const auto& stop) {
          shared->written = data::write_checkpoint(path, size, share, limit, shared->progress, stop);
        },
        [&] { return shared->progress.load(); });
  }
  // Its length is known, so it need last only until the queues are full.
  const base::Seconds paused = std::min(pause_, limit_);
  session::pause(*world_, paused);
  const double seconds = shared->written.time.count();
  const double pause = world_->max(seconds);
  // A rank's memory must not grow with the run.
  if (rows_.size() < 1000) {
    rows_.push_back({.rank = world_->rank(),
                     .checkpoint = std::ssize(rows_),
                     .bytes = static_cast<std::int64_t>(own_bytes_),
                     .written_bytes = static_cast<std::int64_t>(shared->written.bytes),
                     .seconds = seconds,
                     .pause_seconds = pause + paused.count(),
                     .between_steps = between_steps ? 1 : 0});
  }
}

session::Result Checkpoints::result() const {
  return {"write",
          {{"folder", path_},
           {"file_system", data::file_system_of(path_).name},
           {"in_scratch", std::int64_t{in_scratch_ ? 1 : 0}},
           {"every_steps", every_},
           {"further_seconds", pause_.count()}},
          {{"writes", record::to_table(rows_)}}};
}

}  // namespace stallmap::run

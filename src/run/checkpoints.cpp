#include "run/checkpoints.hpp"

#include "io/data/scratch_folder.hpp"
#include "io/data/source.hpp"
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
  place_ = session::off_main_thread(
      world, "the checkpoint folder " + path_,
      [path = path_](const auto& /*stop*/) { return std::shared_ptr(data::open_checkpoint_place(path)); });
}

bool Checkpoints::after_step() {
  const bool due = ++steps_ % every_ == 0;
  if (due) write(true);
  return due;
}

void Checkpoints::make_sure_of_one() {
  if (rows_.empty()) write(false);
}

Checkpoints::Moved Checkpoints::together(const char* what, base::Seconds limit, const Work& work) {
  struct Shared {
    std::atomic<std::uint64_t> progress = 0;
    Moved moved;
  };
  const auto shared = std::make_shared<Shared>();
  world_->barrier();
  if (own_bytes_ == 0) return {};
  session::timed_off_main_thread(
      *world_, what + path_, 1,
      [shared, work, limit, place = place_](int /*index*/, const auto& stop) {
        shared->moved = work(*place, {.limit = limit, .progress = &shared->progress, .stop = stop});
      },
      [&] { return shared->progress.load(); });
  return shared->moved;
}

void Checkpoints::restore(base::Seconds limit) {
  const Moved read = together("a checkpoint's restore from ", limit, [](auto& place, const auto& pass) {
    const Moved moved = place.restore(pass);
    place.discard();
    return moved;
  });
  RestoreRow& row = restores_.emplace_back(RestoreRow{.rank = world_->rank(),
                                                      .bytes = record::whole(own_bytes_),
                                                      .read_bytes = record::whole(read.bytes),
                                                      .seconds = read.time.count(),
                                                      .cached_fraction = read.cached_fraction});
  row.add(read.requests);
}

void Checkpoints::write(bool between_steps) {
  const Moved written = together("a checkpoint write in ", limit_,
                                 [size = own_bytes_, share = 1.0 / writers_](auto& place, const auto& pass) {
                                   return place.write(size, share, pass);
                                 });
  // Its length is known, so it need last only until the queues are full.
  const base::Seconds paused = std::min(pause_, limit_);
  session::pause(*world_, paused);
  const double seconds = written.time.count();
  const double pause = world_->max(seconds);
  // A rank's memory must not grow with the run.
  if (rows_.size() < 1000) {
    rows_.push_back({.rank = world_->rank(),
                     .checkpoint = std::ssize(rows_),
                     .bytes = static_cast<std::int64_t>(own_bytes_),
                     .written_bytes = static_cast<std::int64_t>(written.bytes),
                     .seconds = seconds,
                     .pause_seconds = pause + paused.count(),
                     .between_steps = between_steps ? 1 : 0});
    rows_.back().add(written.requests);
  }
}

session::Result Checkpoints::result() const {
  return {"write",
          {{"folder", path_},
           {"file_system", data::open_source(path_)->storage_of("")},
           {"in_scratch", std::int64_t{in_scratch_ ? 1 : 0}},
           {"every_steps", every_},
           {"further_seconds", pause_.count()}},
          {{"writes", record::to_table(rows_)}, {"restores", record::to_table(restores_)}}};
}

}  // namespace stallmap::run

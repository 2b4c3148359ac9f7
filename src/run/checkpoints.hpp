#pragma once

#include <memory>
#include <vector>

#include "io/data/checkpoint.hpp"
#include "run/rows.hpp"
#include "session/probe.hpp"
#include "workload/request.hpp"

namespace stallmap::run {

/// The synchronous checkpoints of a job: all ranks stop, some write and flush, and all go on together.
class Checkpoints {
 public:
  /// Throws a UsageError if this rank cannot write there.
  Checkpoints(world::World& world, const workload::CheckpointRequest& request, std::uint64_t samples_in_epoch,
              std::size_t batch_size);

  /// A write that would take longer is cut short.
  void set_limit(base::Seconds limit) { limit_ = limit; }
  /// Collective. Writes one if it is due. Returns whether it did.
  bool after_step();
  /// Collective. Writes one now, if the steps were too few for any.
  void make_sure_of_one();
  /// Collective. Every writer reads its part of the last one back, for about `limit` at most, and removes it.
  void restore(base::Seconds limit);
  [[nodiscard]] std::int64_t every_steps() const { return every_; }
  [[nodiscard]] session::Result result() const;

 private:
  using Moved = data::CheckpointPlace::Moved;
  using Work = std::function<Moved(data::CheckpointPlace&, const data::CheckpointPlace::Pass&)>;

  void write(bool between_steps);
  /// Collective. Only the writers do the work.
  Moved together(const char* what, base::Seconds limit, const Work& work);

  world::World* world_;
  std::string path_;
  bool in_scratch_;
  std::shared_ptr<data::CheckpointPlace> place_;
  base::Bytes own_bytes_;
  base::Seconds pause_;
  int writers_;
  std::int64_t every_;
  std::int64_t steps_ = 0;
  base::Seconds limit_{};
  std::vector<CheckpointRow> rows_;
  std::vector<RestoreRow> restores_;
};

}  // namespace stallmap::run

#pragma once

#include <memory>

#include "io/data/read_ledger.hpp"
#include "run/batch_source.hpp"
#include "stages/prep_probe.hpp"

namespace stallmap::run {

struct LoaderPlan {
  std::size_t workers = 0;
  std::size_t prefetch = 2;
  std::size_t batch_size = 1;
  std::size_t epoch_steps = 0;  ///< 0: no epoch ends
  double reads_per_sample = 1;
  double cached_share = 0;
  base::Seconds sample_wait{};

  /// The batches that can be in the making or made, and the one that is being copied.
  [[nodiscard]] std::size_t slots() const { return std::max<std::size_t>(workers * prefetch, 1) + 1; }
};

/// PyTorch's DataLoader. Workers take batches in turn. Each reads and then prepares one sample after another,
/// and collates them. A new batch is asked for whenever one is taken, and none beyond the epoch's end. With no
/// workers, a batch is begun only when it is wanted.
class WorkerLoader final : public BatchSource {
 public:
  /// `cached` are files that the page cache holds. If that is null, the cached share is the setup's held
  /// samples.
  WorkerLoader(const std::shared_ptr<const stages::PrepSetup>& setup, const LoaderPlan& plan,
               const std::shared_ptr<data::RankFiles>& files, const std::shared_ptr<data::RankFiles>& cached);

  std::optional<Batch> take() override;
  void release() override {}
  void await(base::Seconds limit) override;
  [[nodiscard]] std::size_t samples_begun() const override;
  [[nodiscard]] base::Workers& workers() override { return workers_; }

  /// Whether all the batches of an epoch have been taken. No more come before begin_epoch().
  [[nodiscard]] bool epoch_ended() const { return taken_ == epoch_end_; }
  void begin_epoch();
  /// The cold ones, once the workers have returned.
  [[nodiscard]] data::FetchRow reads(int rank) const;

 private:
  struct Shared;
  class Worker;

  void ask_for(std::size_t batches);

  std::shared_ptr<Shared> shared_;
  std::size_t taken_ = 0;
  std::size_t epoch_end_ = 0;
  base::Workers workers_;
};

}  // namespace stallmap::run

#pragma once

#include <optional>
#include <vector>

#include "run/schedule.hpp"
#include "run/training.hpp"
#include "session/job.hpp"
#include "workload/data_set.hpp"
#include "workload/preview.hpp"
#include "workload/request.hpp"

namespace stallmap::run {

/// The job of `stallmap run`.
class RunJob final : public session::Job {
 public:
  RunJob(session::Session& session, workload::Request request, std::optional<base::OutputFile> workload_file);

  void run() override;
  std::vector<record::Finding> dry_run() override;

 private:
  void begin();
  Sizes size_for(const workload::DataSet& data, base::Bytes tensor_size);
  [[nodiscard]] std::string memory_problem(const Sizes& sizes) const;
  [[nodiscard]] StageTimes estimate(const workload::Preview& preview, const Sizes& sizes) const;
  /// Collective. Plans the time from a few samples on rank 0. Returns why the run would be refused, if it
  /// would.
  std::string try_samples(const workload::DataSet& data, const stages::StageKind& stage,
                          base::Bytes& tensor_size);
  [[nodiscard]] std::string grouping_problem() const;
  /// Collective. Why some rank could not write its checkpoints, if one could not.
  std::string checkpoint_problem();
  StageTimes build(Training& training, const workload::DataSet& data, const Sizes& sizes,
                   const stages::StageKind& stage, workload::Preview preview);
  [[nodiscard]] std::uint64_t samples_in_epoch(const workload::DataSet& data) const;
  LoaderPlan plan_loader(const workload::DataSet& data);
  /// Collective. If that was asked for.
  void write_workload();
  base::Seconds settle_time(const StageTimes& stages);

  [[nodiscard]] double memory_needed(const Sizes& sizes) const;

  session::Session* session_;
  world::World* world_;
  workload::Request request_;
  std::optional<base::OutputFile> workload_file_;  ///< on rank 0
  world::Placement placement_;
  session::DeviceChoice choice_;
  std::optional<data::ScratchFolder> scratch_;
};

}  // namespace stallmap::run

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "attribution/real_job.hpp"
#include "attribution/schedule/schedule.hpp"
#include "base/units.hpp"
#include "record/gpu_health.hpp"
#include "record/inventory_rows.hpp"
#include "record/step_rows.hpp"

namespace stallmap::attribution {

/// What feeds one rank.
struct Loader {
  double read_threads = 1;
  double prep_threads = 1;
  double cpus = INFINITY;  ///< what the rank really gets
};

/// The pauses for checkpoints, which the steps do not hold.
struct Checkpoints {
  double per_step = 0;         ///< the pause that each step has to bear
  double paused_per_step = 0;  ///< the same, of what the job really paused between the recorded steps
  double error_per_step = 0;   ///< of `per_step`
  std::vector<std::string> slow_hosts{};
};

/// Every rank's steps in a synchronous job. It holds durations only, because node clocks differ.
struct Timeline {
  std::vector<record::NodeRow> nodes;
  std::vector<record::RankRow> ranks;
  double batch_size = NAN;
  double sample_bytes = NAN;

  std::vector<std::vector<record::StepCosts>> steps;  ///< by rank; all of one length
  /// By rank, over all `steps_taken` steps, of which `steps` may hold only a part.
  std::vector<record::StepCosts> means;
  std::int64_t steps_taken = 0;
  double step_seconds = NAN;  ///< the slowest rank's mean

  /// Without one, all ranks meet once at the end of a step, and wait there for `reduce_wait_seconds`. Only a
  /// real job has one.
  std::shared_ptr<const Schedule> schedule;
  /// Whether the job sends more than one all-reduce over all ranks.
  bool mixed_collectives = false;
  bool overlap = true;  ///< whether collectives may run beside the compute
  std::size_t buckets = 1;

  std::vector<Loader> loaders;  ///< by rank
  /// Whether the steps say what their batches cost to read and to prepare. If not, a wait for data has no
  /// known cause.
  bool sees_loader = false;
  std::size_t read_ahead_batches = 1;
  std::size_t ring_batches = 1;
  bool data_fits_in_memory = false;

  /// If it is set, it stands in for `loaders`, `checkpoints` and the steps' costs of reading and prep.
  std::optional<RealJob> job;

  Checkpoints checkpoints;
  bool emulated = false;
  bool compute_is_input = false;
  std::optional<record::GpuEvidence> telemetry;

  /// The mean step, with its part of a checkpoint's pause.
  [[nodiscard]] double whole_step() const {
    return step_seconds + checkpoints.per_step + (job ? job->rare.seconds() : 0);
  }
  /// Its standard error.
  [[nodiscard]] double step_error() const;
  [[nodiscard]] base::SamplesPerSecond job_rate(double seconds) const;
  /// Whether a rank used all its CPU.
  [[nodiscard]] bool cpu_saturated(std::size_t rank) const;
  /// How long a rank's prep threads waited for reads in a mean step; 0 if the reads were short of CPU.
  [[nodiscard]] double starved_seconds(std::size_t rank) const;
};

/// The timeline in the probe record::kStepsProbe, whatever wrote it; none if there are no steps. Throws if its
/// tables contradict each other.
std::optional<Timeline> stored_timeline(const record::RunRecord& record);

inline double cpu_seconds(const record::StepCosts& step) {
  return step.prep_cpu_seconds + step.fetch_cpu_seconds + step.main_cpu_seconds;
}

/// The part of a step that is neither compute nor a known wait.
double other_seconds(const record::StepCosts& step);

}  // namespace stallmap::attribution

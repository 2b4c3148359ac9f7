#pragma once

#include <map>
#include <string>
#include <vector>

#include "attribution/job_replay.hpp"
#include "attribution/meeting.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::attribution {

/// What one batch costs one rank at each station, in seconds, if it never has to wait.
struct Service {
  double fetch = 0;
  double cpu = 0;
  double copy = 0;  ///< the part that is not hidden
  double compute = 0;
  double read_share = 0;  ///< the share of `cpu` that cold reads cost
  /// The share of the rank's CPU that polling takes, however long the step. More CPU shrinks it, so twice the
  /// CPU can give more than twice the prep.
  double polling_share = 0;
};

/// Every rank's every step. A replay of a large job is bound by memory, so each station's times lie together,
/// step by step.
class Services {
 public:
  Services() = default;
  /// By rank, then step; all of one length.
  explicit Services(const std::vector<std::vector<Service>>& ranks);

  [[nodiscard]] std::size_t size() const { return read_share_.size(); }
  [[nodiscard]] std::vector<Service> operator[](std::size_t rank) const;
  /// Multiplies one rank's times for fetch or for prep.
  void rescale(std::size_t rank, record::Resource resource, double factor);

 private:
  friend struct QueueModel;

  std::size_t steps_ = 0;
  std::vector<double> fetch_, cpu_, copy_, compute_;  ///< by step, then rank
  std::vector<double> read_share_, polling_share_;    ///< by rank
  std::vector<double> median_compute_;                ///< by step
  /// A diagnosis asks for the same replays many times. The key is all else that one depends on.
  mutable std::map<std::string, double> replayed_;
};

/// How many times as long each resource takes as it did in the run.
struct Scale : record::ByResource<double> {
  Scale() { values.fill(1); }
  /// Every GPU is as fast as the median one, and hides its copies.
  bool gpus_alike = false;
  /// The share of the reads that the page cache serves, at no cost.
  double cached = 0;
  JobChange job{};
  /// For a cause that has any: a further factor for each rank of the timeline.
  record::ByResource<std::vector<double>> by_rank{};

  [[nodiscard]] double of_rank(record::Resource cause, std::size_t rank) const {
    return by_rank[cause].empty() ? 1 : by_rank[cause].at(rank);
  }
  [[nodiscard]] Scale times(record::Resource resource, double factor) const;
  /// The resource causes no stall. For the GPU that leaves its compute.
  [[nodiscard]] Scale without(record::Resource resource) const;
  /// No other resource causes a stall.
  [[nodiscard]] Scale only(record::Resource resource) const;
};

/// The pipeline as queues in tandem on every rank, joined by the all-reduce or by what was recorded.
struct QueueModel {
  Services ranks;
  /// Either stands in for the all-reduce. They must be set before the first replay.
  std::shared_ptr<const Meeting> meeting{};
  std::shared_ptr<const Schedule> schedule{};
  /// If there are any, they feed those in place of `ranks`.
  std::shared_ptr<const JobRanks> job{};
  double fetch_fit = 1;           ///< by which the job's fetches are stretched, so that they replay as they ran
  double reduce = 0;              ///< the whole all-reduce
  double exposed_share = 0;       ///< of that, in collectives that never overlap
  bool starts_with_step = false;  ///< whether some need no gradient
  /// By rank, or empty: where a quota is used up, the compute over the time for the CPU work; else 0.
  std::vector<double> throttled{};
  double cached_cost = 0;    ///< see Ladder
  double checkpoint = 0;     ///< each step's part of the pause
  double host_overhead = 0;  ///< CPU time that each step waits for
  double unseen = 0;         ///< time in each step that no resource changes
  std::size_t buckets = 1;
  bool overlap = true;
  std::size_t read_ahead_batches = 2;
  std::size_t ring_batches = 3;

  /// The mean step time when the recorded steps repeat for good. The queues' first filling does not count.
  [[nodiscard]] double step_seconds(Scale scale = {}) const;
  /// Those that can stall it.
  [[nodiscard]] std::span<const record::Resource> causes() const {
    return job ? job->causes : record::causes(false);
  }

 private:
  class Feeds;

  /// By replayed rank.
  [[nodiscard]] std::vector<double> compute_scales(const Scale& scale, std::size_t count) const;
  [[nodiscard]] double overhead(const Scale& scale) const;
  [[nodiscard]] double replay(const Scale& scale) const;
  [[nodiscard]] double replay_schedule(const Scale& scale) const;
  template <class Feeder>
  [[nodiscard]] double replay_meetings(const Scale& scale, Feeder feeds, std::size_t count) const;
};

}  // namespace stallmap::attribution

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "attribution/real_job.hpp"

namespace stallmap::attribution {

struct Scale;

/// The step of a rank whose threads all wait for the same CPU time, when its compute and its CPU work take so
/// many times as long. The thread that drives the device waits too, so the two never quite hide each other.
double shared_step(double compute, double step, double compute_scale, double cpu_scale);

/// Other settings for a real job. What is 0 stays as it was.
struct JobChange {
  std::size_t workers = 0;
  bool without_workers = false;
  std::size_t prefetch = 0;
  double cpus = 0;  ///< for each rank, and all its own
  bool persistent_workers = false;
  /// How many times as long these parts of the training process take.
  double collection = 1;
  double copy = 1;
  /// And these parts of the imbalance, where there is a Schedule.
  double bubble = 1;
  double stages = 1;
  double batches = 1;
  /// How far reads are held back by a bandwidth that the workers share, and not by each one's latency. By
  /// default, half of the reads of files are taken to be.
  std::optional<double> bandwidth_bound{};

  [[nodiscard]] std::string key() const;
};

/// The ranks that a replay follows: all of them, or in a large job those that can hold it up.
struct JobRanks {
  std::vector<JobRank> ranks;
  std::vector<std::size_t> places;  ///< of each in the timeline
  std::vector<double> compute;      ///< each one's in a mean step
  std::vector<record::Resource> causes;
  RarePauses rare;
  Buckets buckets;
  std::optional<double> bandwidth_bound;

  [[nodiscard]] double rare_seconds(const Scale& scale) const;
};

/// PyTorch's loader on every rank: workers take batches in turn, each reads and then prepares its own, and a
/// new one is asked for whenever one is taken.
class JobFeeds {
 public:
  JobFeeds(const JobRanks& job, const Scale& scale, double fetch_fit);

  /// Calls `begin(rank, time)` with the time at which each rank would begin its compute, had all its own delays
  /// come first.
  template <class FreeAt, class Begin>
  void feed(std::size_t step, const FreeAt& free_at, const Begin& begin) {
    for (std::size_t rank = 0; rank < loaders_.size(); ++rank) begin(rank, start(rank, step, free_at(rank)));
  }

  /// The most batches that a rank's queue holds.
  [[nodiscard]] std::size_t depth() const;

 private:
  struct Loader {
    record::ByResource<double> scale;
    double thread_scale = 1;  ///< of the training thread's waits for the CPU
    double queue_scale = 1;
    double handover_scale = 1;
    double new_handover = 0;
    double new_worker_cpu = 0;
    bool lost_workers = false;
    double contention = 1;  ///< by which more workers slow each other's reads
    double spared = 0;      ///< the share of a worker's other time by which faster storage shortens its cycle
    double cpus = INFINITY;
    double compute = 0;
    std::vector<double> worker_free{};
    std::vector<double> asked{};
    double cpus_free = 0;
    std::size_t turn = 0;
  };

  [[nodiscard]] double start(std::size_t rank, std::size_t step, double clock);
  [[nodiscard]] double fetch_seconds(const Loader& loader, const Fetch& fetch) const;
  [[nodiscard]] double wait_for_workers(Loader& loader, const JobStep& step, double clock) const;

  const JobRanks* job_;
  JobChange change_;
  double fetch_fit_;
  std::vector<Loader> loaders_;
};

}  // namespace stallmap::attribution

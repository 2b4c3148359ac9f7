#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "record/diagnosis.hpp"

// What a real training job's steps hold that those of the harness do not. Times are seconds.
namespace stallmap::attribution {

/// What the batches of one step cost the loader, summed over them.
struct Fetch {
  double cpu = 0;
  double queue = 0;       ///< ready to run, with no CPU
  double storage = 0;     ///< blocked in a file or a socket
  double other = 0;       ///< blocked in something else, or in what was not seen
  double worker_cpu = 0;  ///< of whole workers, with the hand-over

  [[nodiscard]] double seconds() const { return cpu + queue + storage + other; }
};

/// What one rank's device waited for in one step, apart from the other ranks.
struct JobStep {
  double for_fetch = 0;    ///< batches that were not made yet
  double handover = 0;     ///< taking them from the workers
  double restart_cpu = 0;  ///< starting and ending workers, so far as CPU time explains it
  double restart_other = 0;
  double cpu_wait = 0;  ///< the training thread had no CPU
  double python = 0;
  double launches = 0;
  double collection = 0;  ///< of garbage
  double copy = 0;
  double checkpoint = 0;
  /// The compute that its batch took beyond the ranks' mean, or short of it. The timeline's compute is without
  /// it.
  double uneven = 0;
  Fetch fetch{};
  double batches = 0;
  double epochs = 0;  ///< that began, with empty queues

  [[nodiscard]] double process() const { return python + launches + collection + copy; }
  /// All of it but `uneven`.
  [[nodiscard]] double idle() const {
    return for_fetch + handover + restart_cpu + restart_other + cpu_wait + process() + checkpoint;
  }
  /// All of that by cause.
  [[nodiscard]] record::ByResource<double> delays() const;
  /// this += weight x other
  void add(const JobStep& other, double weight);
};

struct JobRank {
  std::vector<JobStep> steps;
  JobStep mean{};
  std::size_t workers = 0;  ///< with none, the training thread fetches
  std::size_t prefetch = 2;
  double cpus = INFINITY;  ///< that its workers could have
  double main_cpu = 0;     ///< in a mean step, without fetches
  /// In a mean step.
  double read_bytes = 0;
  double uncached_bytes = 0;
  double tensor_bytes = 0;
  double elements = 0;
  double parameters = 0;  ///< that it holds; 0 if that is not known
  double read_share = 0;  ///< of its time in storage, in reads of files; the rest is opens and sockets
  double open_share = 0;
  bool given_more_prep = false;    ///< than the others, by the workload and not by its CPU
  double long_run_checkpoint = 0;  ///< for each step

  /// Whether its training thread waits for a CPU for longer than it runs.
  [[nodiscard]] bool starved() const { return mean.cpu_wait > main_cpu; }
};

/// What pauses cost a step over the whole run, beyond what they cost the recorded steps. It can be negative.
struct RarePauses {
  double checkpoint = 0;
  double restart_cpu = 0;
  double restart_other = 0;

  [[nodiscard]] double seconds() const { return checkpoint + restart_cpu + restart_other; }
  /// What would make a stall negative comes off `unseen`.
  void add_to(record::ByResource<double>& stall, double& unseen) const;
};

/// How a gradient's buckets overlap the backward pass, if they become ready evenly by size.
struct Buckets {
  double last_share = 1;  ///< of the bytes
  double hidden = 0;      ///< from the first bucket to the end of the pass

  /// What shows of the transfer when the network and the device take so many times as long.
  [[nodiscard]] double exposed(double measured, double network, double device) const;
};

/// The collectives of a rank's step.
struct Traffic {
  double bytes = 0;
  double calls = 0;
  double gradient_bytes = 0;  ///< the part that DDP all-reduces
};

struct RealJob {
  std::vector<JobRank> ranks;
  RarePauses rare{};
  Buckets buckets{};
  Traffic traffic{};
  bool on_gpus = false;
  bool knows_shapes = false;  ///< whether the size of every rank's batches was seen
  /// Why the compute may hold waits, or its ranks may not be alike; empty if it can be believed.
  std::string doubt_about_compute{};
  /// Why the transfers may hold waits for a rank; empty if they can be believed.
  std::string doubt_about_network{};
  /// Whether these are a few steps from a profiler, which sees neither inside the loader nor the node.
  bool sampled = false;
  std::vector<record::Finding> network_findings{};

  std::optional<double> bandwidth_bound{};  ///< see JobChange; known only from a trial
  double checkpoint_cpu_share = 0;          ///< of their pauses

  // How it is set up, for the remedies.
  bool has_data_loader = false;
  bool persistent_workers = false;
  bool pin_memory = false;
  bool has_gradient_buckets = false;
  bool under_slurm = false;
  double ranks_per_task = 1;

  /// What a step loses to checkpoints, garbage collection and restarts, which are few and long by nature.
  [[nodiscard]] double known_pause_seconds() const;
  /// Whether its stall for CPU is mostly the training threads' wait for one, with too little prep to explain
  /// it.
  [[nodiscard]] bool only_waits_for_cpus() const;
};

}  // namespace stallmap::attribution

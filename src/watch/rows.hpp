#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "record/table.hpp"

// fields() describes each column.
namespace stallmap::watch {

/// It holds all but the steps, their history and the GPUs' telemetry, which are in record::kStepsProbe.
inline constexpr const char* kJobProbe = "job";
/// DDP settles its buckets in the second step, and cuDNN its kernels in the first.
inline constexpr std::int64_t kWarmUpSteps = 3;

/// Where one step's time went, and what its batches cost to make.
struct Costs : record::ByName {
  double step_seconds = 0;
  double data_wait_seconds = 0;
  double handover_seconds = 0;
  double epoch_wait_seconds = 0;
  double restart_seconds = 0;
  double restart_cpu_seconds = 0;
  double copy_wait_seconds = 0;
  double compute_seconds = 0;
  double backward_seconds = 0;
  double reduce_wait_seconds = 0;
  double early_wait_seconds = 0;
  double host_seconds = 0;
  double ready_seconds = 0;
  double launch_seconds = 0;
  double overlapped_seconds = 0;
  double gc_seconds = 0;
  double cpu_wait_seconds = 0;
  double checkpoint_seconds = 0;
  double checkpoint_cpu_seconds = 0;
  double evaluation_seconds = 0;
  double compile_seconds = 0;
  double unseen_seconds = 0;
  double main_cpu_seconds = 0;
  double samples = 0;
  double batches = 0;
  double epochs = 0;
  double checkpoints = 0;
  double checkpoint_bytes = 0;
  double elements = 0;
  double tensor_bytes = 0;
  double batch_bytes = 0;
  double storage_bytes = 0;
  double prep_cpu_seconds = 0;
  double prep_queue_seconds = 0;
  double blocked_seconds = 0;
  double worker_cpu_seconds = 0;
  double caught_up = 0;
  double collectives = 0;
  double opaque_collectives = 0;
  double exchanges = 0;
  double collective_bytes = 0;
  double looks_in_read = 0;
  double looks_in_open = 0;
  double looks_in_socket = 0;
  double looks_elsewhere = 0;

  struct Column {
    const char* name;
    const char* units;
    const char* description;
    double Costs::*member;
  };
  static std::span<const Column> columns();
  /// this += weight x other
  void add(const Costs& other, double weight);
};

struct StepRow : Costs {
  std::int64_t rank = 0;
  std::int64_t step = 0;

  static constexpr const char* kDescription =
      "Each rank's latest steps: up to 1,024, and down to 32 from 2,048 ranks";
  static std::vector<record::Field<StepRow>> fields();
};

struct WindowRow : Costs {
  std::int64_t rank = 0;
  std::int64_t attempt = 0;
  std::int64_t first_step = 0;
  std::int64_t span = 0;
  std::int64_t steps = 0;

  static constexpr const char* kDescription =
      "Each rank's means over all its steps, in 16 to 256 windows that widen as the job goes on. The first is "
      "the warm-up";
  static std::vector<record::Field<WindowRow>> fields();
};

struct TrainerRow : record::ByName {
  std::int64_t rank = 0;
  std::string host{};
  std::int64_t world_size = 0;
  double started = NAN;
  double last_step_at = NAN;
  std::int64_t steps = 0;
  std::int64_t dropped = 0;
  std::string device{};
  std::string torch{};
  std::string python{};
  std::string loader{};
  std::string dataset{};
  std::string data{};
  std::int64_t batch_size = 0;
  std::int64_t num_workers = 0;
  std::int64_t prefetch_factor = 0;
  std::int64_t persistent_workers = 0;
  std::int64_t pin_memory = 0;
  std::string start_method{};
  std::int64_t gradient_bytes = 0;
  std::int64_t buckets = 0;
  std::int64_t first_bucket_bytes = 0;
  std::int64_t last_bucket_bytes = 0;
  std::int64_t parameters = 0;
  double idle_cpus = NAN;
  std::string quota_cgroup{};

  static constexpr const char* kDescription = "Each training process that took a step";
  static std::vector<record::Field<TrainerRow>> fields();
};

struct GroupRow : record::ByName {
  std::string name{};
  std::string backend{};
  std::int64_t size = 0;
  std::string ranks{};

  static constexpr const char* kDescription = "The job's process groups, up to 64 for each rank";
  static std::vector<record::Field<GroupRow>> fields();
};

struct CallRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t step = 0;
  std::string group{};
  std::int64_t sequence = 0;
  std::string operation{};
  std::int64_t bytes = 0;

  static constexpr const char* kDescription =
      "Each rank's latest collectives: up to 256, and down to 4 in large jobs";
  static std::vector<record::Field<CallRow>> fields();
};

struct NodeSampleRow : record::ByName {
  std::string host{};
  double seconds = NAN;
  double busy_cpus = NAN;
  double cpus_waiting_for_io = NAN;
  double available_bytes = NAN;
  double sent_bytes_per_s = NAN;
  double received_bytes_per_s = NAN;

  static constexpr const char* kDescription =
      "Each node's state while the job took steps, in up to 256 intervals";
  static std::vector<record::Field<NodeSampleRow>> fields();
};

struct PortTroubleRow : record::ByName {
  std::string host{};
  std::string port{};
  std::string counter{};
  std::int64_t increase = 0;

  static constexpr const char* kDescription =
      "The counters of errors and congestion that rose while the job took steps";
  static std::vector<record::Field<PortTroubleRow>> fields();
};

struct FlowRow : record::ByName {
  std::string source{};
  std::string target{};
  double seconds = NAN;
  double bytes = NAN;
  double busy_seconds = NAN;
  double queued_seconds = NAN;
  std::int64_t readings = 0;

  static constexpr const char* kDescription =
      "The user's busiest TCP connection from each node to those that it sent most";
  static std::vector<record::Field<FlowRow>> fields();
};

struct AddressRow : record::ByName {
  std::string host{};
  std::string address{};

  static constexpr const char* kDescription =
      "A node's addresses, by which its flows are matched; they are not kept in the results";
  static std::vector<record::Field<AddressRow>> fields();
};

struct WrapperRow : record::ByName {
  std::string host{};
  std::int64_t task = 0;
  std::int64_t ended = 0;
  std::int64_t exit_status = 0;
  double cpu_seconds = NAN;
  std::string fault{};
  double cpu_pace = NAN;

  static constexpr const char* kDescription =
      "Each process of stallmap watch whose part of the results arrived";
  static std::vector<record::Field<WrapperRow>> fields();
};

struct AttemptRow : record::ByName {
  double started = NAN;
  std::string hosts{};
  std::int64_t ranks = 0;
  std::int64_t steps = 0;
  double seconds = NAN;
  double samples = NAN;

  static constexpr const char* kDescription =
      "Each start of the job, by a requeue or a restart, up to 1,000. The last is the one that is judged";
  static std::vector<record::Field<AttemptRow>> fields();
};

struct ApartRow : record::ByName {
  std::string part{};
  double seconds = NAN;
  double share = NAN;

  static constexpr const char* kDescription =
      "What the whole attempt spent on things that the verdict leaves out, and on rare pauses";
  static std::vector<record::Field<ApartRow>> fields();
};

struct JudgedRow : record::ByName {
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
  std::int64_t steps = 0;
  std::int64_t steps_taken = 0;
  double step_seconds = NAN;

  static constexpr const char* kDescription = "The steps that the verdict rests on";
  static std::vector<record::Field<JudgedRow>> fields();
};

struct CauseRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  double compute = 0;
  double storage = 0;
  double cpu = 0;
  double loader = 0;
  double host = 0;
  double checkpoint = 0;
  double collectives = 0;
  double apart = 0;
  double unseen = 0;

  static constexpr const char* kDescription =
      "A mean step of each window of the history, by cause, for up to 8 ranks";
  static std::vector<record::Field<CauseRow>> fields();
};

struct TrendRow : record::ByName {
  std::int64_t step = 0;
  std::string cause{};
  std::string hosts{};
  double before_seconds = NAN;
  double after_seconds = NAN;

  static constexpr const char* kDescription = "What changed during the run";
  static std::vector<record::Field<TrendRow>> fields();
};

}  // namespace stallmap::watch

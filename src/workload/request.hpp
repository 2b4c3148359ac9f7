#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/transport/traffic_plan.hpp"
#include "io/data/format.hpp"
#include "session/device_choice.hpp"
#include "workload/data_spec.hpp"
#include "workload/loop.hpp"

namespace stallmap::workload {

struct CheckpointRequest {
  enum class Writers {
    all,    ///< the ranks share `size`
    first,  ///< rank 0 writes it
    each,   ///< every rank writes that much
  };
  base::Bytes size = 0;
  std::int64_t every = 1;
  bool in_epochs = false;  ///< whether that counts epochs, and not steps
  Writers writers = Writers::all;
  std::string folder{};   ///< empty: beside the scratch data
  base::Seconds pause{};  ///< of each writer, beyond its write
};

/// A workload, and how to measure it. Only `data` and the thread counts may differ between ranks.
struct Request {
  options::Settings resolved;  ///< the options that all this was read from
  std::string data;            ///< empty: write a scratch data set
  /// The data as the workload describes it.
  DataSpec spec;
  bool spec_given = false;               ///< whether it does describe any
  const data::Format* format = nullptr;  ///< only if the user insists; else the files decide
  std::size_t batch_size = 1;
  base::Seconds step_time{};
  bool step_time_given = true;  ///< and not just the default
  /// A GPU does this work, however long it takes. An emulated device needs the step time.
  std::optional<device::WorkAmount> sample_work;
  std::vector<transport::StepCollective> collectives;
  bool overlap = true;
  std::optional<CheckpointRequest> checkpoint;
  std::string prep;  ///< empty: go by the files
  std::string python = "python3";
  std::optional<base::Bytes> tensor_size;
  int read_threads = 1;
  std::size_t prefetch = 2;  ///< batches
  std::optional<int> prep_threads;
  /// Its workers are both the read threads and the prep threads. Its CPU times are for this rank's CPU.
  std::optional<Loop> loop;
  /// Whether a sample is as large as `spec` says, however large the files are.
  bool sample_size_is_known = false;
  data::ReadOptions reading;
  session::DeviceWish device = session::DeviceWish::automatic;
  std::optional<base::Seconds> time;
  std::uint64_t seed = 0;
  bool saturate = false;
};

inline int prep_threads_for(const Request& request, double cpus) {
  return request.prep_threads.value_or(std::max(1, static_cast<int>(std::ceil(cpus - 0.01))));
}

inline constexpr base::Seconds kUsualTime = std::chrono::seconds(60);

}  // namespace stallmap::workload

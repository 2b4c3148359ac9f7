#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/units.hpp"
#include "io/cold_reader.hpp"
#include "probe/device_choice.hpp"

namespace stallmap::pipeline {

/// What `run` was asked to do. Only `data` and the thread counts may differ between ranks.
struct Request {
  std::string data;  ///< empty: write a scratch data set
  std::size_t batch_size = 1;
  core::Seconds step_time{};
  bool step_time_given = true;  ///< and not just the default
  /// A GPU does this work, however long it takes. An emulated device needs the step time.
  std::optional<device::WorkAmount> sample_work;
  core::Bytes gradient_size = 0;
  bool overlap = true;
  std::string prep;  ///< empty: go by the files
  int read_threads = 1;
  std::size_t prefetch = 2;  ///< batches
  std::optional<int> prep_threads;
  io::ReadMethod read_method = io::ReadMethod::automatic;
  probe::DeviceWish device = probe::DeviceWish::automatic;
  std::optional<core::Seconds> time;
  std::uint64_t seed = 0;
  bool saturate = false;
};

}  // namespace stallmap::pipeline

#pragma once

#include <array>

#include "base/clock.hpp"
#include "device/cuda/nvml/library.hpp"
#include "record/telemetry_rows.hpp"

namespace stallmap::device::nvml {

/// SM, tensor and DRAM activity from GPU Performance Monitoring, which Hopper and later have.
class Activity : base::Immovable {
 public:
  Activity(const Library& nvml, nvmlDevice_t gpu);
  ~Activity();

  /// Begins a new interval.
  void restart();
  /// Fills in the interval's activity and begins the next, if it has lasted long enough for NVML.
  void read(record::GpuState& state);

 private:
  const Library* nvml_;
  nvmlDevice_t gpu_;
  std::array<nvmlGpmSample_t, 2> samples_{};
  bool supported_ = false;
  std::optional<base::TimePoint> began_;
};

}  // namespace stallmap::device::nvml

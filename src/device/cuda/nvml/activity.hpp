#pragma once

#include <array>

#include "core/clock.hpp"
#include "core/telemetry_rows.hpp"
#include "device/cuda/nvml/library.hpp"

namespace stallmap::device::nvml {

/// SM, tensor and DRAM activity from GPU Performance Monitoring, which Hopper and later have.
class Activity : core::Immovable {
 public:
  Activity(const Library& nvml, nvmlDevice_t gpu);
  ~Activity();

  /// Begins a new interval.
  void restart();
  /// Fills in the interval's activity and begins the next, if it has lasted long enough for NVML.
  void read(core::GpuState& state);

 private:
  const Library* nvml_;
  nvmlDevice_t gpu_;
  std::array<nvmlGpmSample_t, 2> samples_{};
  bool supported_ = false;
  std::optional<core::TimePoint> began_;
};

}  // namespace stallmap::device::nvml

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "record/telemetry_rows.hpp"

namespace stallmap::device {

struct GpuReading {
  record::GpuState state;
  double instant_power_w = NAN;
  std::vector<std::string> throttle_reasons;
  /// 1 if heat or the hardware slowed the clock, which a healthy GPU never needs; 0 if not.
  double slowed = NAN;
};

/// A GPU's account of itself. Calls can hang on a sick GPU, so make them on a thread that can be abandoned; one
/// thread at a time.
class Monitor : base::Immovable {
 public:
  virtual ~Monitor() = default;
  /// Its limits and links, and in the place of each increase the counter's present total. Activity is measured
  /// from here on.
  virtual record::TelemetryRow totals() = 0;
  virtual GpuReading read() = 0;
};

/// Throws a UsageError that says why the GPU cannot be watched. CMake picks the definition: cuda/nvml/, or
/// without_nvml.cpp.
std::unique_ptr<Monitor> open_monitor(const Description& gpu);

}  // namespace stallmap::device

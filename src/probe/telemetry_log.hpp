#pragma once

#include <set>
#include <vector>

#include "device/monitor.hpp"

namespace stallmap::probe {

/// One GPU's readings during one probe. Its memory does not grow with the probe's length.
class TelemetryLog {
 public:
  explicit TelemetryLog(std::size_t cap) : cap_(cap) {}

  void add(core::Seconds time, const device::GpuReading& reading);
  /// Up to the cap, evenly spread.
  [[nodiscard]] std::vector<core::TelemetrySampleRow> samples() const;
  /// `before` and `after` are the monitor's totals.
  [[nodiscard]] core::TelemetryRow summary(const core::TelemetryRow& before, const core::TelemetryRow& after,
                                           core::Seconds time) const;

 private:
  std::size_t cap_;
  std::vector<core::TelemetrySampleRow> kept_;
  std::int64_t keep_every_ = 1;
  core::TelemetryRow extremes_;
  std::set<std::string> reasons_;
  double slowed_ = NAN;
};

}  // namespace stallmap::probe

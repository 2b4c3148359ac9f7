#pragma once

#include <set>
#include <vector>

#include "device/monitor.hpp"

namespace stallmap::session {

/// One GPU's readings during one probe. Its memory does not grow with the probe's length.
class TelemetryLog {
 public:
  explicit TelemetryLog(std::size_t cap) : cap_(cap) {}

  void add(base::Seconds time, const device::GpuReading& reading);
  /// Up to the cap, evenly spread.
  [[nodiscard]] std::vector<record::TelemetrySampleRow> samples() const;
  /// `before` and `after` are the monitor's totals.
  [[nodiscard]] record::TelemetryRow summary(const record::TelemetryRow& before,
                                             const record::TelemetryRow& after, base::Seconds time) const;

 private:
  std::size_t cap_;
  std::vector<record::TelemetrySampleRow> kept_;
  std::int64_t keep_every_ = 1;
  record::TelemetryRow extremes_;
  std::set<std::string> reasons_;
  double slowed_ = NAN;
};

}  // namespace stallmap::session

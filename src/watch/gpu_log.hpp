#pragma once

#include <memory>
#include <vector>

#include "base/workers.hpp"
#include "record/inventory_rows.hpp"
#include "record/telemetry_rows.hpp"

namespace stallmap::watch {

/// One GPU's account of itself, read on a thread that a sick GPU may hang.
class GpuLog {
 public:
  GpuLog(const record::RankRow& rank, std::size_t cap, base::Seconds period);

  [[nodiscard]] record::TelemetryRow summary() const;
  [[nodiscard]] std::vector<record::TelemetrySampleRow> samples() const;

 private:
  struct State;
  std::int64_t rank_;
  std::shared_ptr<State> state_;
  base::Workers reader_;
};

}  // namespace stallmap::watch

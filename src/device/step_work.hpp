#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

#include "base/clock.hpp"

namespace stallmap::device {

/// The work in one step. A GPU runs `layers` layers, each a square bf16 GEMM and a memory-bound pass; an
/// emulated device waits for `time`.
struct StepWork {
  base::Seconds time{};
  std::size_t gemm_size = 128;
  std::size_t layers = 4;

  bool with_gemm = true;
  std::optional<std::size_t> fixed_pass{};

  /// The floats in a layer's memory-bound pass. Unless it is fixed it takes about a quarter of a large layer's
  /// time on an H100, so that slow memory shows as well as slow arithmetic.
  [[nodiscard]] std::size_t pass_elements() const {
    return fixed_pass.value_or(gemm_size * gemm_size * gemm_size / 4096);
  }

  /// As near to that many times the work as whole layers come.
  [[nodiscard]] StepWork times(double factor) const {
    StepWork work = *this;
    work.time *= factor;
    work.layers = static_cast<std::size_t>(std::max(std::round(static_cast<double>(layers) * factor), 1.0));
    return work;
  }
};

struct WorkAmount {
  double flops = 0;
  double bytes = 0;  ///< read and written in the device's memory
};

/// Layers that come to this amount, or as near as whole layers can. Throws a UsageError if it is absurdly
/// large.
StepWork work_for(const WorkAmount& amount);

/// Finds the work that takes a given time. It depends only on the times that it is told, so ranks that are
/// told the same times arrive at the same work.
class WorkSizer {
 public:
  explicit WorkSizer(base::Seconds step_time) : work_{step_time} {}

  [[nodiscard]] const StepWork& work() const { return work_; }
  [[nodiscard]] bool settled() const { return settled_; }
  /// `measured` is how long work() took.
  void observe(base::Seconds measured);

 private:
  StepWork work_;
  int layer_rounds_ = 0;
  bool settled_ = false;
};

}  // namespace stallmap::device

#pragma once

#include <cstddef>

#include "core/clock.hpp"

namespace stallmap::device {

/// The work in one step. A GPU runs `layers` layers, each a square bf16 GEMM and a memory-bound pass; an
/// emulated device waits for `time`.
struct StepWork {
  core::Seconds time{};
  std::size_t gemm_size = 128;
  std::size_t layers = 4;

  /// The floats in a layer's memory-bound pass. Its ratio to the GEMM is fixed, at about a quarter of a large
  /// layer's time on an H100, so that slow memory shows as well as slow arithmetic.
  [[nodiscard]] std::size_t pass_elements() const { return gemm_size * gemm_size * gemm_size / 4096; }
};

/// Finds the work that takes a given time. It depends only on the times that it is told, so ranks that are
/// told the same times arrive at the same work.
class WorkSizer {
 public:
  explicit WorkSizer(core::Seconds step_time) : work_{step_time} {}

  [[nodiscard]] const StepWork& work() const { return work_; }
  [[nodiscard]] bool settled() const { return settled_; }
  /// `measured` is how long work() took.
  void observe(core::Seconds measured);

 private:
  StepWork work_;
  int layer_rounds_ = 0;
  bool settled_ = false;
};

}  // namespace stallmap::device

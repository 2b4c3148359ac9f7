#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/workers.hpp"
#include "io/data/read_ahead.hpp"
#include "record/step_rows.hpp"
#include "stages/prep_probe.hpp"

namespace stallmap::run {

struct Batch {
  std::span<const std::byte> tensors;
  record::StepCosts costs;  ///< only those of making it
};

/// Prep threads that fill a ring of batches, in order. The main thread polls it.
class Batcher : base::Immovable {
 public:
  /// The samples come from `files`, or from the held ones if that is null.
  Batcher(const std::shared_ptr<const stages::PrepSetup>& setup, std::size_t batch_size, std::size_t depth,
          const std::shared_ptr<data::ReadAhead>& files);

  /// The next batch, if it is whole. Rethrows a thread's error.
  std::optional<Batch> take();
  /// Lets the threads overwrite the oldest batch that was taken.
  void release();
  [[nodiscard]] std::size_t samples_begun() const;
  [[nodiscard]] base::Workers& workers() { return workers_; }

 private:
  struct Ring;
  std::shared_ptr<Ring> ring_;
  std::size_t taken_ = 0;
  base::Workers workers_;
};

/// Batches in the ring: one being copied, one ready, and enough more to keep every thread busy.
std::size_t ring_depth(int threads, std::size_t batch_size);

}  // namespace stallmap::run

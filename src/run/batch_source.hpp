#pragma once

#include <optional>
#include <span>

#include "base/workers.hpp"
#include "run/rows.hpp"

namespace stallmap::run {

struct Batch {
  std::span<const std::byte> tensors;
  record::StepCosts costs;  ///< only those of making it
  LoopRow more{};           ///< likewise; only workers tell them
};

/// Threads that make a rank's batches, in order. The main thread polls them.
class BatchSource : base::Immovable {
 public:
  virtual ~BatchSource() = default;

  /// The next batch, if it is whole. Rethrows a thread's error.
  virtual std::optional<Batch> take() = 0;
  /// Lets the threads overwrite the oldest batch that was taken.
  virtual void release() = 0;
  /// Sleeps until there may be a batch to take, for no longer than `limit`.
  virtual void await(base::Seconds limit) = 0;
  [[nodiscard]] virtual std::size_t samples_begun() const = 0;
  [[nodiscard]] virtual base::Workers& workers() = 0;
};

}  // namespace stallmap::run

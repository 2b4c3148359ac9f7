#pragma once

#include <atomic>
#include <cmath>
#include <memory>
#include <string>

#include "base/units.hpp"
#include "base/workers.hpp"
#include "io/data/s3/request_counts.hpp"

namespace stallmap::data {

/// One rank's checkpoints, in a folder or under a prefix. Only the last is kept, and that goes with this
/// object. All of it can block. Errors are MeasurementErrors that name the place.
class CheckpointPlace : base::Immovable {
 public:
  struct Pass {
    base::Seconds limit{};  ///< it stops after about this long
    std::atomic<std::uint64_t>* progress = nullptr;
    base::Workers::StopFlag stop{};
  };
  struct Moved {
    base::Bytes bytes = 0;
    base::Seconds time{};
    double cached_fraction = NAN;  ///< of a restore
    RequestCounts requests{};
  };

  virtual ~CheckpointPlace() = default;
  /// Writes and flushes `size` bytes, as a framework saves a checkpoint, but stops before it would take over
  /// half of its `share` of the free space.
  virtual Moved write(base::Bytes size, double share, const Pass& pass) = 0;
  /// Reads the last one back, past this node's cache.
  virtual Moved restore(const Pass& pass) = 0;
  virtual void discard() = 0;
};

/// Throws a UsageError unless checkpoints can be written there.
std::unique_ptr<CheckpointPlace> open_checkpoint_place(const std::string& location);
std::unique_ptr<CheckpointPlace> open_checkpoint_prefix(const std::string& location);

}  // namespace stallmap::data

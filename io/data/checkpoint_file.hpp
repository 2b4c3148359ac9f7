#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "base/workers.hpp"

namespace stallmap::data {

struct Written {
  base::Bytes bytes = 0;
  base::Seconds time{};
};

/// Writes and flushes `size` bytes in `folder`, as a framework saves a checkpoint, but stops after about
/// `limit` or before it would take over half of its `share` of the free space. The file has no name, so nothing
/// is left however the job ends. Throws a MeasurementError that names the folder.
Written write_checkpoint(const std::string& folder, base::Bytes size, double share, base::Seconds limit,
                         std::atomic<std::uint64_t>& progress, const base::Workers::StopFlag& stop);

/// A folder for checkpoints. What had to be made of its path is removed again, if it is still empty.
class CheckpointFolder : base::Immovable {
 public:
  /// Throws a UsageError unless files can be made there.
  explicit CheckpointFolder(const std::string& path);
  ~CheckpointFolder();

 private:
  std::vector<std::string> made_;
};

}  // namespace stallmap::data

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/immovable.hpp"

namespace stallmap::data {

/// $TMPDIR, or else /tmp, or /var/tmp if /tmp is held in memory.
std::string scratch_parent();

/// A new private folder. The destructor removes the files that add() wrote, and then the folder.
class ScratchFolder : base::Immovable {
 public:
  /// In scratch_parent(). Throws a UsageError.
  ScratchFolder();
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The file is flushed, because dirty pages cannot be evicted. Throws a UsageError.
  void add(const std::string& name, std::string_view bytes);

 private:
  std::string path_;
  std::vector<std::string> files_;
};

}  // namespace stallmap::data

#pragma once

#include <string>
#include <string_view>

#include "base/immovable.hpp"

namespace stallmap::test {

/// A new folder that is removed with all that it holds. It lies in the build tree, because /tmp is often held
/// in memory, where direct I/O and eviction mean nothing.
class TempFolder : base::Immovable {
 public:
  TempFolder();
  ~TempFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  /// Makes or replaces a file, and the folders above it, and flushes it so that it can be evicted.
  /// Returns its path.
  std::string write(std::string_view name, std::string_view bytes) const;

 private:
  std::string path_;
};

/// Throws if the file cannot be read.
std::string read_file(const std::string& path);

}  // namespace stallmap::test

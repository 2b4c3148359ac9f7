#pragma once

#include <string>

#include "core/immovable.hpp"
#include "io/bench_request.hpp"

namespace stallmap::io {

/// The file that a rank is to write. Nothing is overwritten or removed that stallmap did not make, unless
/// forced. A file that is kept gets an extended attribute, by which a later run knows it as long as it has not
/// changed. All of it can block.
class OwnFile : core::Immovable {
 public:
  OwnFile(const BenchRequest& request, std::string path);

  /// Throws a UsageError if the file may not be written, or its folder is missing.
  void check() const;
  /// Makes it afresh, or under -E leaves one that exists as it is.
  void create();
  /// Removes what was made, or under -k marks it. It may be called again.
  void finish();

 private:
  [[nodiscard]] bool is_marked() const;

  BenchRequest request_;
  std::string path_;
  bool ours_ = false;
  bool made_folder_ = false;
};

}  // namespace stallmap::io

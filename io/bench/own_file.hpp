#pragma once

#include <optional>
#include <string>

#include "base/immovable.hpp"
#include "io/bench/request.hpp"
#include "io/bench/work_note.hpp"

namespace stallmap::bench {

/// The file that a rank is to write. Nothing is overwritten or removed that stallmap did not make, unless
/// forced. A file that is kept gets an extended attribute, by which a later run knows it as long as it has not
/// changed. One that a killed job left is known by the note beside it. All of it can block.
class OwnFile : base::Immovable {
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
  [[nodiscard]] bool is_as_noted(const std::string& note) const;
  [[nodiscard]] std::string note_path() const;

  BenchRequest request_;
  std::string path_;
  std::optional<WorkNote> note_;
  bool ours_ = false;
  bool made_folder_ = false;
};

}  // namespace stallmap::bench

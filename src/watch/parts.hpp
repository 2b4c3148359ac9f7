#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/record.hpp"

// The files through which a job's wrappers meet, in a folder beside the results.
namespace stallmap::watch {

struct PartsFolder {
  /// Ends the names of the files about a hang.
  static constexpr const char* kNote = ".still";

  std::string path;
  /// Begins the name of each part of one launch, so that jobs which are given one --output do not mix.
  std::string prefix;

  /// Replaces the earlier part of that name. Throws if it cannot.
  void write(const std::string& name, const record::RunRecord& part, bool is_last) const;
  [[nodiscard]] std::vector<std::string> names() const;
  /// How many wrappers have written their last.
  [[nodiscard]] std::size_t ended() const;
  /// Nothing if it is gone or damaged.
  [[nodiscard]] std::optional<record::RunRecord> read(const std::string& name) const;
  /// Those whose names begin so, and then the folder if it is empty.
  void remove(const std::string& beginning) const;
};

std::string encode_part(const record::RunRecord& part);
/// Throws a UsageError if the bytes are no part.
record::RunRecord decode_part(std::string_view bytes);

}  // namespace stallmap::watch

#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "record/table.hpp"

namespace stallmap::record {

/// The reasons that are no sign of damage. Results files hold them, so their wording is fixed.
namespace skip_reason {
inline constexpr const char* kHidden = "hidden";
inline constexpr const char* kLabels = "labels or notes";
inline constexpr const char* kNotAnImage = "not a JPEG or PNG";
inline constexpr const char* kUnlike = "unlike the samples";
inline constexpr std::array<std::string_view, 4> kHarmless{kHidden, kLabels, kNotAnImage, kUnlike};
/// This one is.
inline constexpr const char* kTooLarge = "larger than 1 GiB";
}  // namespace skip_reason

struct SkippedRow : ByName {
  std::string reason;
  std::int64_t files = 0;
  std::string example;

  static constexpr const char* kDescription = "Entries of the data folder that were not used as samples";
  static std::vector<Field<SkippedRow>> fields();
};

/// Counts the files that could not be used, each once however often it is met. Any thread may add to it.
class SkipLog {
 public:
  void add(std::string_view reason, std::string_view path);
  /// Adds rows of another log's itemised().
  void merge(const std::vector<SkippedRow>& rows);

  /// A row for each path, up to `most` for a reason, so that logs can be merged without counting a file
  /// twice; then one row for the rest.
  [[nodiscard]] std::vector<SkippedRow> itemised(std::size_t most) const;
  /// A row for each reason.
  [[nodiscard]] std::vector<SkippedRow> totals() const;

 private:
  struct Entry {
    std::set<std::string, std::less<>> paths;
    std::int64_t unnamed = 0;  ///< met after `paths` was full; repeats among these go unnoticed
  };
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace stallmap::record

#pragma once

#include <string>
#include <string_view>

namespace stallmap::data {

inline constexpr std::string_view kS3 = "s3://";

inline bool in_object_store(std::string_view location) {
  return location.starts_with(kS3);
}

/// Throws a UsageError for a URL that is not S3's, or that has a login, which the message leaves out.
void check_location(const std::string& location);

/// The parts of s3://BUCKET/KEY.
struct ObjectPath {
  /// Throws as check_location() does.
  explicit ObjectPath(const std::string& location);
  /// Takes the key for a folder.
  [[nodiscard]] std::string below(std::string_view name) const;

  std::string bucket;
  std::string key;
};

}  // namespace stallmap::data

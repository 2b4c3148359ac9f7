#include "io/data/s3/location.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stallmap::data {

void check_location(const std::string& location) {
  if (location.find("://") == std::string::npos) return;
  const std::string shown = base::without_login(location);
  if (!in_object_store(location))
    throw base::UsageError(shown +
                           " is in an object store that stallmap cannot reach by that name; give a folder, or "
                           "s3://BUCKET/PREFIX with the store's address in AWS_ENDPOINT_URL");
  if (shown != location)
    throw base::UsageError("a URL must hold no keys; give " + shown +
                           ", and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  const std::string bucket = location.substr(kS3.size(), location.find('/', kS3.size()) - kS3.size());
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-._:").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (bucket.empty() || !std::ranges::all_of(bucket, allowed))
    throw base::UsageError(location + " does not begin with the name of a bucket; write s3://BUCKET/PREFIX");
}

ObjectPath::ObjectPath(const std::string& location) {
  check_location(location);
  const std::size_t slash = std::min(location.find('/', kS3.size()), location.size());
  bucket = location.substr(kS3.size(), slash - kS3.size());
  key = location.substr(std::min(slash + 1, location.size()));
}

std::string ObjectPath::below(std::string_view name) const {
  return (key + (key.empty() || key.ends_with('/') ? "" : "/")).append(name);
}

}  // namespace stallmap::data

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

// The XML that an object store answers with.
namespace stallmap::data {

/// `path` is as "Error.Code". Empty if there is no such element, or no XML.
std::string text_at(const std::string& xml, const char* path);

struct ObjectPage {
  std::vector<std::pair<std::string, base::Bytes>> objects{};
  std::vector<std::string> folders{};
  std::string next{};  ///< the token of the next page; empty after the last
};

/// Of ListObjectsV2. Nothing if it is not such an answer.
std::optional<ObjectPage> parse_page(const std::string& xml);

}  // namespace stallmap::data

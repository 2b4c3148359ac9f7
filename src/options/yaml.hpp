#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

namespace stallmap::options {

/// A file's documents. Throws a UsageError that gives the line, also for a file beyond the limits on size,
/// nesting and what its aliases expand to.
std::vector<YAML::Node> load_yaml(const std::string& text, const std::string& path);

}  // namespace stallmap::options

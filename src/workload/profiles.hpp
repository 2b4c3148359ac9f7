#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workload/dlio.hpp"

// The built-in workloads.
namespace stallmap::workload {

inline constexpr const char* kDefaultProfile = "resnet50-jpeg";

std::vector<std::string> profile_names();
/// Nothing if none has that name.
std::optional<ImportedWorkload> find_profile(const std::string& name);

}  // namespace stallmap::workload

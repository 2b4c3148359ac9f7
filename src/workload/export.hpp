#pragma once

#include <map>
#include <string>

#include "options/settings.hpp"
#include "record/record.hpp"

namespace stallmap::workload {

/// A workload file with the `resolved` options. It names no folder: the data set is described by what `stored`
/// says of it, so that the file works on another site.
std::string workload_yaml(const options::Settings& resolved, const record::Attributes& stored);
/// The keys of such a file whose values were assumed, and why.
std::map<std::string, std::string> marked_as_assumed(const std::string& yaml);

}  // namespace stallmap::workload

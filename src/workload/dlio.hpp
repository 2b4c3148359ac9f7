#pragma once

#include <optional>
#include <string>

#include "workload/imported.hpp"

namespace stallmap::workload {

/// A workload of DLIO or MLPerf Storage, in the schema before or since DLIO 2.0.1. Nothing if the YAML is not
/// one. Throws a UsageError that gives the line.
std::optional<ImportedWorkload> parse_dlio(const std::string& text, const std::string& path);

}  // namespace stallmap::workload

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "options/settings.hpp"

namespace stallmap::workload {

/// Another tool's workload, as stallmap's options.
struct ImportedWorkload {
  std::vector<options::Setting> settings;
  std::vector<std::string>
      ignored{};  ///< keys, as "reader.file_shuffle"; never their values, which can be secrets
  std::map<std::string, std::string> assumed{};  ///< by option: what was taken for it, and why
};

/// A workload of DLIO or MLPerf Storage, in the schema before or since DLIO 2.0.1. Nothing if the YAML is not
/// one. Throws a UsageError that gives the line.
std::optional<ImportedWorkload> parse_dlio(const std::string& text, const std::string& path);

}  // namespace stallmap::workload

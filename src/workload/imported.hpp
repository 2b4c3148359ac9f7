#pragma once

#include <map>
#include <string>
#include <vector>

#include "options/settings.hpp"

namespace stallmap::workload {

/// Another tool's workload, or a watched job's, as stallmap's options.
struct ImportedWorkload {
  std::vector<options::Setting> settings;
  std::vector<std::string>
      ignored{};  ///< keys, as "reader.file_shuffle"; never their values, which can be secrets
  std::map<std::string, std::string> assumed{};  ///< by option: what was taken for it, and why
};

}  // namespace stallmap::workload

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::import {

inline constexpr const char* kImportedProbe = "imported";

struct ImportedTestRow : record::ByName {
  std::int64_t cycle = 0;
  std::string collective{};
  std::int64_t ranks = -1;
  std::int64_t nodes = -1;
  std::string failure{};
  std::string failed_hosts{};

  static constexpr const char* kDescription = "Each table of an nccl-tests log";
  static std::vector<record::Field<ImportedTestRow>> fields();
};

struct FileProblemRow : record::ByName {
  std::string file{};
  std::string problem{};

  static constexpr const char* kDescription = "The files that were not read, or only in part";
  static std::vector<record::Field<FileProblemRow>> fields();
};

}  // namespace stallmap::import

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
  std::int64_t groups = 1;
  std::int64_t unfinished = 0;
  std::string host{};

  static constexpr const char* kDescription = "Each table of an nccl-tests log";
  static std::vector<record::Field<ImportedTestRow>> fields();
};

struct PairNicRow : record::ByName {
  std::string nic{};

  static constexpr const char* kDescription = "The port of each row of the transfers, if the table names ports";
  static std::vector<record::Field<PairNicRow>> fields() {
    return {{"nic", "", "The port's name, as the imported table has it", &PairNicRow::nic}};
  }
};

struct UnratedRow : record::ByName {
  std::string nic{};
  std::string source{};
  std::string target{};

  static constexpr const char* kDescription = "The pairs whose cell in the table has no rate";
  static std::vector<record::Field<UnratedRow>> fields() {
    return {{"nic", "", "The port's name; empty if the table names no ports", &UnratedRow::nic},
            {"source", "", "Host name", &UnratedRow::source},
            {"target", "", "Host name", &UnratedRow::target}};
  }
};

struct TraceRow : record::ByName {
  std::int64_t rank = 0;
  std::string file{};
  std::string steps_from{};
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
  double span_seconds = 0;
  double busy_seconds = 0;
  double compute_seconds = 0;
  double communication_seconds = 0;
  double exposed_seconds = 0;

  static constexpr const char* kDescription = "Each rank's trace, with its device's totals over the whole file";
  static std::vector<record::Field<TraceRow>> fields();
};

struct BreakdownRow : record::ByName {
  std::int64_t rank = 0;
  std::string host{};
  double step_seconds = 0;
  double compute_seconds = 0;
  double exposed_communication_seconds = 0;
  double loader_seconds = 0;
  double launch_seconds = 0;
  double copy_seconds = 0;
  double other_seconds = 0;
  std::int64_t steps_last = 0;

  static constexpr const char* kDescription = "Where each traced rank's device spent a mean step";
  static std::vector<record::Field<BreakdownRow>> fields();
};

struct FileProblemRow : record::ByName {
  std::string file{};
  std::string problem{};

  static constexpr const char* kDescription = "The files that were not read, or only in part";
  static std::vector<record::Field<FileProblemRow>> fields();
};

}  // namespace stallmap::import

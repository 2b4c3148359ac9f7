#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "record/table.hpp"

namespace stallmap::record {

using Scalar = std::variant<std::int64_t, double, std::string>;
using Attributes = std::map<std::string, Scalar, std::less<>>;

/// A count or a switch, as it is stored.
template <class Number>
constexpr std::int64_t whole(const Number& number) {
  return static_cast<std::int64_t>(number);
}

/// NaN if the attribute is absent or is text.
double number_of(const Attributes& attributes, std::string_view name);
/// Empty if the attribute is absent or is a number.
std::string text_of(const Attributes& attributes, std::string_view name);

// Statuses are stored and printed as these words.
namespace run_status {
inline constexpr const char* kRunning = "running";
inline constexpr const char* kComplete = "complete";
inline constexpr const char* kFailed = "failed";
inline constexpr const char* kInterrupted = "interrupted";
}  // namespace run_status

namespace probe_status {
inline constexpr const char* kNotTested = "not_tested";
inline constexpr const char* kRunning = "running";
inline constexpr const char* kPassed = "passed";
inline constexpr const char* kSkipped = "skipped";
inline constexpr const char* kFailed = "failed";
inline constexpr const char* kInterrupted = "interrupted";
}  // namespace probe_status

struct ProbeRecord {
  std::string name;
  std::string status = probe_status::kNotTested;
  std::string reason;
  std::string backend;
  Attributes parameters;
  std::map<std::string, Table, std::less<>> tables;

  /// A table with no columns if there is none of that name.
  [[nodiscard]] const Table& table(std::string_view table_name) const;
};

/// All that a run was told and all that it measured. Every conclusion is a function of this alone.
struct RunRecord {
  std::string status = run_status::kRunning;
  std::string error;  ///< why the run failed or stopped
  std::string tool_version;
  std::string started;       ///< UTC, ISO 8601
  std::string command;       ///< "run"
  std::string command_line;  ///< as typed
  double elapsed_seconds = 0;
  Attributes settings;
  Attributes environment;
  Table nodes;
  Table ranks;
  Table ports;
  std::vector<ProbeRecord> probes;

  /// Null if the run has no such probe.
  [[nodiscard]] const ProbeRecord* find_probe(std::string_view name) const;
  /// Adds the probe, as not tested, if it is new. The reference lasts until the next one is added.
  ProbeRecord& probe(std::string_view name);
};

/// The rows of a table, whatever became of its probe: one that was stopped keeps what it had finished.
template <class Row>
std::vector<Row> stored_rows(const RunRecord& record, const std::string& probe, const char* table) {
  const ProbeRecord* found = record.find_probe(probe);
  return found == nullptr ? std::vector<Row>{} : from_table<Row>(found->table(table));
}

const char* version();

}  // namespace stallmap::record

#pragma once

#include <cstdint>
#include <string>

#include "record/diagnosis.hpp"
#include "record/record.hpp"

// Where each part of a run record lies in a results file. docs/reference/results.md is the reference.
namespace stallmap::record {

/// Raised only when an older reader would misread a file. New tables, columns and attributes do not raise it.
inline constexpr std::int64_t kSchemaVersion = 1;

/// The bytes of a whole file. `diagnosis` is null until the run has ended.
std::string encode(const RunRecord& record, const Diagnosis* diagnosis);

/// What encode() made in this program.
RunRecord decode(std::string bytes);

/// The record, without the stored diagnosis. Throws a UsageError that says what is wrong with the file.
RunRecord load(const std::string& path);

/// The tables under /diagnosis, in the file's order.
std::vector<std::pair<std::string, Table>> tables_of(const Diagnosis& diagnosis);

/// Two of those.
Table shares_table(const Diagnosis& diagnosis);
Table what_if_table(const Diagnosis& diagnosis);

}  // namespace stallmap::record

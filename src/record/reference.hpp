#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "record/table.hpp"

namespace stallmap::record {

/// One meaning of a kind of finding. Several modules may give the same kind, each with a meaning of its own.
struct FindingKind {
  const char* kind;
  const char* severities;  ///< as in "warn or fail"
  const char* meaning;
  const char* advice;
};

/// What a command can give: its tables and its kinds of finding. docs/reference is generated from these.
struct Reference {
  /// Adds what one module can give.
  using Source = void (*)(Reference&);
  /// Kinds of finding, and starts of tables' paths. One that matches nothing is a mistake, and throws.
  using Names = std::initializer_list<std::string_view>;

  struct Entry {
    /// In the results file, with {a,b} for alternatives and * for any name. Or else a key of the JSON summary.
    std::string path;
    Table table;  ///< with no rows
  };

  std::vector<Entry> tables;
  std::vector<FindingKind> kinds;

  template <class Row>
  void add_table(const char* path, const char* description = Row::kDescription) {
    tables.push_back({path, to_table(std::vector<Row>{})});
    tables.back().table.description = description;
  }
  void add_kinds(std::initializer_list<FindingKind> more);
  void add_only(Source source, Names names) { add_some(source, names, true); }
  void add_all_but(Source source, Names names) { add_some(source, names, false); }

 private:
  void add_some(Source source, Names names, bool named);
};

/// The tables that every results file has.
void add_file_reference(Reference& reference);
/// The tables of a diagnosis that has a verdict.
void add_verdict_reference(Reference& reference);
/// For a command that reads its GPUs' telemetry.
void add_telemetry_reference(Reference& reference);
/// For a command that runs its own work on GPUs. It includes the telemetry.
void add_gpu_work_reference(Reference& reference);

}  // namespace stallmap::record

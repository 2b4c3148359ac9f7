#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "record/diagnosis.hpp"

namespace stallmap::output {

using Json = nlohmann::ordered_json;

std::string headline_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

/// What one command adds to the generic summaries.
struct Printer {
  using Text = std::string (*)(const record::RunRecord&, const record::Diagnosis&);

  /// The part above the findings.
  Text text = headline_text;
  /// Keys beside the diagnosis's tables.
  void (*add_json)(Json&, const record::RunRecord&, const record::Diagnosis&) = nullptr;
  /// Another tool's table, which sites' parsers read, and the lines that end it. Where there is one, all else
  /// is printed as comments.
  Text foreign_table = nullptr;
  Text foreign_table_end = nullptr;
};

}  // namespace stallmap::output

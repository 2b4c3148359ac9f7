#pragma once

#include <string_view>
#include <vector>

#include "base/immovable.hpp"
#include "record/diagnosis.hpp"

namespace stallmap::session {

/// What a measuring command does between reading its options and reporting. It outlives the agree() that its
/// calls are made in, so that a rank that fails does not remove files that its neighbours are still reading.
class Job : base::Immovable {
 public:
  virtual ~Job() = default;
  /// Collective. Measures, into the session's record.
  virtual void run() = 0;
  /// Collective. Resolves the settings and what the run would need, and measures nothing. What is wrong with
  /// the data is returned and not thrown.
  virtual std::vector<record::Finding> dry_run() = 0;
};

/// What a dry run returns for a problem; nothing if that is empty.
inline std::vector<record::Finding> refusal(const char* kind, const std::string& problem) {
  if (problem.empty()) return {};
  return {{.kind = kind,
           .severity = record::Severity::warn,
           .text = "The run would be refused: " + problem + ".",
           .part = std::string_view(kind) == "data_unusable" ? record::Part::data : record::Part::settings,
           .scope = record::Scope::job,
           .claim = "The real run would be refused.",
           .advice = "Put this right, then try again: " + problem + "."}};
}

}  // namespace stallmap::session

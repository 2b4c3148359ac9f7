#pragma once

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "record/lead.hpp"
#include "session/feature.hpp"

namespace stallmap::test {

/// What the finding's fields leave unsaid, or where they contradict each other. Empty if nothing.
/// tests/support/findings.py asks the same of the JSON.
inline std::string flaw_of(const record::Finding& finding) {
  using record::Scope;
  const bool names_hosts = !finding.hosts.empty();
  if (names_hosts && finding.scope == Scope::job) return "it names hosts, and its scope is the job";
  if (!names_hosts && (finding.scope == Scope::host || finding.scope == Scope::device))
    return "its scope needs a host";
  if (!names_hosts && !finding.ranks.empty()) return "it names ranks, and not their hosts";
  if (finding.scope == Scope::device && finding.device.empty()) return "its scope needs a device";
  if (finding.scope == Scope::leaf && finding.switch_name.empty()) return "its scope needs a switch";
  if (!finding.kind.starts_with("slow_")) return "";
  if (finding.part == record::Part::measurement) return "it does not say which part is slow";
  return finding.figures.empty() ? "it does not say how slow" : "";
}

/// Fails the test if the answer is too long for a first line.
inline record::Diagnosis with_short_answer(record::Diagnosis diagnosis) {
  for (const std::string& answer : {diagnosis.headline, diagnosis.verdict.value_or(record::Verdict{}).text})
    EXPECT_LE(base::word_count(answer), record::kMostAnswerWords) << answer;
  return diagnosis;
}

/// What the program concludes from a record of that feature. A flawed finding or a long answer fails the test.
inline record::Diagnosis diagnose(const session::Feature& feature, const record::RunRecord& record) {
  record::Diagnosis diagnosis = session::Features({&feature, 1}).diagnose(record);
  for (const record::Finding& finding : diagnosis.findings) EXPECT_EQ(flaw_of(finding), "") << finding.kind;
  return with_short_answer(std::move(diagnosis));
}

}  // namespace stallmap::test

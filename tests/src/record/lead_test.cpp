#include "record/lead.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"

namespace stallmap::record {
namespace {

using testing::HasSubstr;

Finding slow_link(const std::string& host, Severity severity = Severity::fail) {
  return {.kind = "slow_link",
          .severity = severity,
          .text = host + " is slow.",
          .hosts = {host},
          .device = "ib0",
          .part = Part::link,
          .scope = Scope::device};
}

std::string next_step(std::vector<Finding> findings, const char* status = run_status::kComplete) {
  RunRecord record;
  record.status = status;
  Diagnosis diagnosis;
  diagnosis.findings = std::move(findings);
  return next_step_of(record, diagnosis, false);
}

TEST(Lead, TheAnswerLeavesOutTheEvidenceAndCountsTheOtherFailures) {
  const Finding first = explained(slow_link("n1"), "Its counters rose.");
  EXPECT_EQ(first.text, "n1 is slow. Its counters rose.");
  EXPECT_EQ(failure_line({slow_link("n0", Severity::warn), first}), "n1 is slow.");
  EXPECT_EQ(failure_line({first, slow_link("n2")}), "n1 is slow. See 1 more failure below.");
  EXPECT_EQ(failure_line({slow_link("n0", Severity::warn)}), "");
}

TEST(Lead, AFindingThatIsTooLongIsToldFromItsFields) {
  Finding finding = slow_link("n1");
  finding.text = base::join(std::vector<std::string>(kMostAnswerWords, "word"), " ");
  EXPECT_EQ(claim_of(finding),
            "Something is wrong with the network link ib0 of n1 (slow link); the findings below say what.");
}

TEST(Lead, SentencesThatDoNotFitBecomeTheDetail) {
  const std::string twenty = base::join(std::vector<std::string>(20, "word"), " ");
  Diagnosis diagnosis;
  lead_with({"First.", twenty, twenty, "Last."}, diagnosis);
  EXPECT_EQ(diagnosis.headline, "First. " + twenty);
  EXPECT_EQ(diagnosis.detail, twenty + " Last.");
}

TEST(Lead, TheAdviceExcludesEveryFailedHostAndNoOther) {
  EXPECT_THAT(next_step({slow_link("n1")}), HasSubstr("Have the network link ib0 of n1 checked."));
  EXPECT_THAT(next_step({slow_link("n1"), slow_link("n2"), slow_link("n3", Severity::warn)}),
              testing::EndsWith("--exclude='n[1-2]'"));
  Finding path = slow_link("n1");
  path.hosts = {"n1", "n2"};
  path.scope = Scope::pair;
  EXPECT_THAT(next_step({path}),
              testing::AllOf(HasSubstr("between n1 and n2"), testing::Not(HasSubstr("--exclude"))));
}

TEST(Lead, OnlyAFinishedRunWithoutWarningsNeedsNothing) {
  EXPECT_EQ(next_step({}), "Nothing; no fault was found.");
  EXPECT_THAT(next_step({}, run_status::kInterrupted), HasSubstr("run it again"));
  EXPECT_THAT(next_step({slow_link("n1", Severity::warn)}), HasSubstr("If a second run shows the same"));
}

}  // namespace
}  // namespace stallmap::record

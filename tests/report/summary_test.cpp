#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "report/json.hpp"
#include "report/layout.hpp"
#include "report/text.hpp"

namespace stallmap::report {
namespace {

using testing::HasSubstr;
using testing::Not;

core::RunRecord empty_run() {
  core::RunRecord record;
  record.command = "run";
  return record;
}

TEST(JsonSummary, WhatWasNotMeasuredIsNull) {
  const std::string text = json_summary(empty_run(), {}, "");
  const auto summary = nlohmann::json::parse(text);
  for (const char* stage : {"fetch", "prep", "gpu", "network", "end_to_end"}) {
    EXPECT_TRUE(summary.at("samples_per_s").at(stage).is_null()) << stage;
  }
  for (const char* key : {"time_share", "steady_state", "verdict", "device"})
    EXPECT_TRUE(summary.at(key).is_null()) << key;
  EXPECT_EQ(summary.at("status"), "running");
  EXPECT_TRUE(is_summary(text));
  EXPECT_FALSE(is_summary("{\n  \"format\": \"other\"}"));
}

TEST(Summary, FileNamesCannotBreakTheJsonOrDriveTheTerminal) {
  core::Diagnosis diagnosis;
  diagnosis.findings.push_back({"skipped_files", core::Severity::warn, "caf\xe9\033[2J.jpg"});
  EXPECT_EQ(nlohmann::json::parse(json_summary(empty_run(), diagnosis, "")).at("findings").at(0).at("text"),
            "caf\\xe9\\x1b[2J.jpg");
  EXPECT_THAT(text_summary(empty_run(), diagnosis, ""), Not(HasSubstr("\033")));
}

TEST(TextSummary, LeadsWithTheVerdictAndMarksALowerBound) {
  core::Diagnosis diagnosis;
  diagnosis.verdict = core::Verdict{{}, {}, "The answer."};
  diagnosis.alone[core::Resource::storage] = {12345, true};
  diagnosis.alone[core::Resource::cpu] = {50, false, "n7", 0.5};
  const std::string text = text_summary(empty_run(), diagnosis, "a.h5");
  EXPECT_THAT(text, testing::StartsWith("The answer.\n"));
  EXPECT_THAT(text, HasSubstr(">= 12,345"));
  EXPECT_THAT(text, HasSubstr("n7 (0.50 x median)"));
  EXPECT_THAT(text, testing::EndsWith("Results: a.h5\n"));
}

TEST(Columns, AlignsAndDropsEmptyColumns) {
  EXPECT_EQ(columns({{"a", "", "1"}, {"bcd", "", "234"}, {"e"}}, "<<>"), "  a      1\n  bcd  234\n  e\n");
}

}  // namespace
}  // namespace stallmap::report

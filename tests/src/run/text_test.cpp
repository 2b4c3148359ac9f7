#include "output/text.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "output/json.hpp"
#include "run/run.hpp"

namespace stallmap::run {
namespace {

record::RunRecord empty_run() {
  record::RunRecord record;
  record.command = "run";
  return record;
}

TEST(JsonSummary, WhatWasNotMeasuredIsNull) {
  const std::string text = output::json_summary(feature().printer, empty_run(), {}, "");
  const auto summary = nlohmann::json::parse(text);
  for (const char* stage : {"fetch", "prep", "gpu", "network", "end_to_end"}) {
    EXPECT_TRUE(summary.at("samples_per_s").at(stage).is_null()) << stage;
  }
  for (const char* key : {"time_share", "steady_state", "verdict", "device"})
    EXPECT_TRUE(summary.at(key).is_null()) << key;
  EXPECT_EQ(summary.at("status"), "running");
  EXPECT_TRUE(output::is_summary(text));
  EXPECT_FALSE(output::is_summary("{\n  \"format\": \"other\"}"));
}

TEST(TextSummary, LeadsWithTheVerdictAndMarksALowerBound) {
  record::Diagnosis diagnosis;
  diagnosis.verdict = record::Verdict{{}, {}, "The answer."};
  diagnosis.alone[record::Resource::storage] = {12345, true};
  diagnosis.alone[record::Resource::cpu] = {50, false, "n7", 0.5};
  const std::string text = output::text_summary(feature().printer, empty_run(), diagnosis, "a.h5");
  EXPECT_THAT(text, testing::StartsWith("The answer.\n"));
  EXPECT_THAT(text, testing::HasSubstr(">= 12,345"));
  EXPECT_THAT(text, testing::HasSubstr("n7 (50% of the median)"));
  EXPECT_THAT(text, testing::EndsWith("Results: a.h5\n"));
}

}  // namespace
}  // namespace stallmap::run

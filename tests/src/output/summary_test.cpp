#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "output/json.hpp"
#include "output/layout.hpp"
#include "output/text.hpp"

namespace stallmap::output {
namespace {

using testing::Not;

TEST(Summary, FileNamesCannotBreakTheJsonOrDriveTheTerminal) {
  record::Diagnosis diagnosis;
  diagnosis.findings.push_back({"skipped_files", record::Severity::warn, "caf\xe9\033[2J.jpg"});
  EXPECT_EQ(nlohmann::json::parse(json_summary({}, {}, diagnosis, "")).at("findings").at(0).at("text"),
            "caf\\xe9\\x1b[2J.jpg");
  EXPECT_THAT(text_summary({}, {}, diagnosis, ""), Not(testing::HasSubstr("\033")));
}

TEST(Summary, ABrokenPartLeadsAheadOfAHealthyVerdict) {
  record::Diagnosis diagnosis;
  diagnosis.verdict = record::Verdict{.limit = {}, .also = {}, .text = "Healthy."};
  diagnosis.next_step = "Act.";
  EXPECT_EQ(lead_text(diagnosis), "Healthy.\nWhat to do: Act.\n");
  diagnosis.findings.push_back({"ecc_errors", record::Severity::fail, "Broken."});
  EXPECT_EQ(lead_text(diagnosis), "Broken.\nWhat to do: Act.\nHealthy.\n");
}

TEST(Columns, AlignsAndDropsEmptyColumns) {
  EXPECT_EQ(columns({{"a", "", "1"}, {"bcd", "", "234"}, {"e"}}, "<<>"), "  a      1\n  bcd  234\n  e\n");
}

}  // namespace
}  // namespace stallmap::output

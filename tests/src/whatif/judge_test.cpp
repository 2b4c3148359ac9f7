#include "whatif/judge.hpp"

#include <gmock/gmock.h>

#include "attribution/rows.hpp"
#include "run/run.hpp"
#include "support/errors.hpp"
#include "support/judging.hpp"
#include "support/synthetic_run.hpp"
#include "support/synthetic_steps.hpp"

namespace stallmap::whatif {
namespace {

using record::Resource;
using test::NodeCosts;

class WhatIf : public testing::Test {
 protected:
  WhatIf() {
    run.set_all(&NodeCosts::fetch, 0.040);
    run.set_all(&NodeCosts::prep, 0.020);
  }
  template <class Row = attribution::ScenarioRow>
  std::vector<Row> rows(const char* table = "what_if") {
    return record::from_table<Row>(explored(run.record()).tables.at(table));
  }
  [[nodiscard]] record::Diagnosis explored(const record::RunRecord& record) const {
    const session::Feature feature = run::feature();
    const session::Features features({&feature, 1});
    return explore(record, features.diagnose(record), features.evidence(record), scenario);
  }
  test::SyntheticRun run;
  attribution::Scenario scenario;
};

TEST_F(WhatIf, ChangesAreGivenAloneAndTogether) {
  scenario.factors[Resource::storage] = 8;
  scenario.factors[Resource::cpu] = 1.6;
  const auto found = rows();
  ASSERT_EQ(found.size(), 3U);
  EXPECT_NEAR(found[0].samples_per_s, 2000, 10);
  EXPECT_NEAR(found[1].samples_per_s, 1000, 5);
  EXPECT_NEAR(found[2].samples_per_s, 3200, 16);
}

TEST_F(WhatIf, ARepairedHostIsLikeTheOthersAndAnExcludedOneIsGone) {
  run.nodes[2].fetch = 0.100;
  run.nodes[3].compute = 0.050;
  scenario.repaired = {"n2"};
  EXPECT_NEAR(rows().at(0).samples_per_s, 40 / 0.050, 8);
  scenario.repaired = {"n2", "n3"};
  EXPECT_NEAR(rows().at(0).samples_per_s, 40 / 0.040, 10);
  scenario.repaired = {"n0"};
  EXPECT_NEAR(rows().at(0).samples_per_s, 40 / 0.100, 4);
  scenario = {.excluded = {"n2", "n3"}};
  EXPECT_NEAR(rows().at(0).samples_per_s, 20 / 0.040, 5);
  scenario = {.excluded = {"n9"}};
  EXPECT_THAT(test::usage_error([&] { return rows(); }), testing::HasSubstr("n9 is not among the job's nodes"));
  scenario = {.excluded = {"n0", "n1", "n2", "n3"}};
  EXPECT_THAT(test::usage_error([&] { return rows(); }), testing::HasSubstr("leaves no node"));
}

TEST_F(WhatIf, ACacheRangesFromThePageCacheToTheIdeal) {
  scenario.cached = 0.4;
  const attribution::ScenarioRow row = rows().at(0);
  EXPECT_NEAR(row.samples_per_s, 1000 / 0.84, 6);
  EXPECT_NEAR(row.high, 1.025 * 1000 / 0.6, 30);
}

TEST_F(WhatIf, MoreNodesMayOrMayNotGetMoreFromASharedServer) {
  scenario.nodes = 16;
  const attribution::ScenarioRow row = rows().at(0);
  EXPECT_EQ(row.extrapolated, 1);
  EXPECT_NEAR(row.samples_per_s, 1000, 10);
  EXPECT_NEAR(row.high, 1.025 * 4000, 80);
  run.nodes.resize(1);
  EXPECT_THAT(test::usage_error([&] { return rows(); }), testing::HasSubstr("one node"));
}

TEST_F(WhatIf, TheLeastThatRemovesEachStall) {
  const auto least = rows<attribution::LeastRow>("least");
  EXPECT_NEAR(least.at(0).factor, 4 / 1.02, 0.03);
  EXPECT_NEAR(least.at(1).factor, 2 / 1.02, 0.02);
  EXPECT_EQ(least.at(2).factor, 1);
  EXPECT_NEAR(least.at(4).factor, 0.745, 0.005);
}

TEST_F(WhatIf, TakesTheStepsOfACommandThatItDoesNotKnow) {
  test::SyntheticSteps job;
  job.ranks[0].fetch = 0.060;
  scenario.factors[Resource::storage] = 2;
  const record::Diagnosis found = explored(job.record());
  EXPECT_THAT(found.verdict.value_or(record::Verdict{}).text, testing::StartsWith("Storage on n0"));
  EXPECT_NEAR(record::rows_of<attribution::ScenarioRow>(found, "what_if").at(0).samples_per_s, 40 / 0.030, 15);
  scenario.nodes = 8;
  EXPECT_THAT(test::usage_error([&] { return explored(job.record()); }), testing::HasSubstr("the steps alone"));
}

TEST_F(WhatIf, NeedsStepsThatGiveAVerdict) {
  test::SyntheticSteps job;
  job.steps = 2;
  record::RunRecord record = job.record();
  EXPECT_THAT(test::usage_error([&] { return explored(record); }), testing::HasSubstr("too few steps"));
  record.probes.clear();
  EXPECT_THAT(test::usage_error([&] { return explored(record); }), testing::HasSubstr("needs a timeline"));
}

}  // namespace
}  // namespace stallmap::whatif

#include "whatif/judge.hpp"

#include <gmock/gmock.h>

#include "attribution/rows.hpp"
#include "run/judge/explorer.hpp"
#include "run/run.hpp"
#include "support/errors.hpp"
#include "support/judging.hpp"
#include "support/synthetic_run.hpp"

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
    return record::from_table<Row>(
        explore(run.record(), test::diagnose(run::feature(), run.record()), scenario).tables.at(table));
  }
  test::SyntheticRun run;
  run::Scenario scenario;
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

}  // namespace
}  // namespace stallmap::whatif

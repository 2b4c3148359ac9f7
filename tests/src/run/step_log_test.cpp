#include "run/step_log.hpp"

#include <gmock/gmock.h>

namespace stallmap::run {
namespace {

TEST(StepLog, KeepsEveryStepAndTheirMeans) {
  StepLog log(3, 4);
  log.add({.step_seconds = 1, .starved_seconds = 4});
  log.add({.step_seconds = 2});
  EXPECT_EQ(log.summary().step_seconds, 1.5);
  EXPECT_EQ(log.summary().starved_seconds, 2);
  const session::Result result = log.result();
  const auto steps = record::from_table<record::StepRow>(result.tables.at("steps"));
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[1].rank, 3);
  EXPECT_EQ(steps[1].step, 1);
  EXPECT_EQ(steps[1].step_seconds, 2);
  EXPECT_EQ(result.tables.at("histogram").rows(), 0);
}

TEST(StepLog, WithNoStepsItsMeansAreUnknown) {
  EXPECT_EQ(StepLog(0, 1).summary().steps, 0);
  EXPECT_THAT(StepLog(0, 1).summary().step_seconds, testing::IsNan());
}

TEST(StepLog, BeyondTheCapItKeepsMeansAndAHistogram) {
  StepLog log(0, 10'000);
  for (int step = 0; step < 150; ++step) log.add({.step_seconds = step < 100 ? 0.1 : 0.4});
  EXPECT_EQ(log.summary().steps, 150);
  EXPECT_EQ(log.summary().dropped, 50);
  EXPECT_NEAR(log.summary().step_seconds, 0.2, 1e-12);
  const session::Result result = log.result();
  EXPECT_EQ(result.tables.at("steps").rows(), 100);
  const auto bins = record::from_table<record::HistogramRow>(result.tables.at("histogram"));
  ASSERT_EQ(bins.size(), 1);
  EXPECT_EQ(bins[0].steps, 50);
  EXPECT_LE(bins[0].from_seconds, 0.4);
  EXPECT_GT(bins[0].to_seconds, 0.4);
  EXPECT_LT(bins[0].to_seconds / bins[0].from_seconds, 1.1);
}

}  // namespace
}  // namespace stallmap::run

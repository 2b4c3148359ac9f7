#include "attribution/replay.hpp"

#include <gtest/gtest.h>

namespace stallmap::attribution {
namespace {

TEST(Replay, OverlapHidesAllButTheLastBucket) {
  QueueModel model{.ranks = Services({std::vector<Service>{{.compute = 12}}}), .reduce = 4, .buckets = 4};
  EXPECT_NEAR(model.step_seconds(), 13, 1e-9);
  model.overlap = false;
  EXPECT_NEAR(model.step_seconds(), 16, 1e-9);
}

TEST(Replay, LongAllReduceBeginsWithTheFirstBucket) {
  const QueueModel model{
      .ranks = Services({std::vector<Service>{{.compute = 12}}}), .reduce = 40, .buckets = 4};
  EXPECT_NEAR(model.step_seconds(), 6 + 40, 1e-9);
}

TEST(Replay, QueuesAbsorbAShortHiccupButNotALongOne) {
  std::vector<Service> steps(48, {.fetch = 1, .compute = 10});
  steps[20].fetch = 25;
  QueueModel model{.ranks = Services({steps})};
  EXPECT_NEAR(model.step_seconds(), 10, 1e-9);
  model.ranks.rescale(0, record::Resource::storage, 20);
  EXPECT_GT(model.step_seconds(), 25);
  steps[20].fetch = 500;
  EXPECT_GT(QueueModel{.ranks = Services({steps})}.step_seconds(), 18);
}

TEST(Replay, RanksThatTakeTurnsToBeSlowSlowEveryStep) {
  const QueueModel model{
      .ranks = Services({{{.compute = 10}, {.compute = 20}}, {{.compute = 20}, {.compute = 10}}})};
  EXPECT_NEAR(model.step_seconds(), 20, 1e-9);
  EXPECT_NEAR(model.step_seconds(Scale().without(record::Resource::gpu)), 10, 1e-9);
}

}  // namespace
}  // namespace stallmap::attribution

#include <gmock/gmock.h>

#include "session/device_choice.hpp"

namespace stallmap::session {
namespace {

using testing::ElementsAre;

TEST(GpuAssignment, RanksThatSeeAllTakeThemInOrder) {
  EXPECT_THAT(assign_gpus({{"a", "b", "c"}, {"a", "b", "c"}, {"x", "y"}, {"x", "y"}}), ElementsAre(0, 1, 0, 1));
}

TEST(GpuAssignment, RanksThatSeeTheirOwnTakeTheFirst) {
  EXPECT_THAT(assign_gpus({{"b"}, {"a"}, {"c", "d"}}), ElementsAre(0, 0, 0));
}

TEST(GpuAssignment, RanksDealtOverSocketsShareTheClosestGpus) {
  EXPECT_THAT(assign_gpus({{"a", "b"}, {"c", "d"}, {"a", "b"}, {"c", "d"}}), ElementsAre(0, 0, 1, 1));
}

TEST(GpuAssignment, ARankWithAChoiceMakesRoom) {
  EXPECT_THAT(assign_gpus({{"a", "b"}, {"b", "c"}, {"a"}}), ElementsAre(1, 1, 0));
}

TEST(GpuAssignment, TooManyRanksAreSpreadEvenly) {
  EXPECT_THAT(assign_gpus({{"a", "b"}, {"a", "b"}, {"a", "b"}, {"a", "b"}}), ElementsAre(0, 1, 0, 1));
}

}  // namespace
}  // namespace stallmap::session

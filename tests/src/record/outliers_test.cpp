#include "record/outliers.hpp"

#include <gmock/gmock.h>

namespace stallmap::record {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsNan;

TEST(LikeParts, TheBetterOfTwoSetsTheStandardForRatesAndCostsAlike) {
  const LikeParts<int> rates(Measure::rate, {{0, 10}, {1, 5}});
  const LikeParts<int> costs(Measure::cost, {{0, 0.1}, {1, 0.2}});
  for (const auto& parts : {rates, costs}) {
    EXPECT_DOUBLE_EQ(parts.of(0).ratio, 1);
    EXPECT_DOUBLE_EQ(parts.of(1).ratio, 0.5);
    EXPECT_THAT(parts.below(0.8), ElementsAre(1));
    EXPECT_THAT(parts.below(0.5), IsEmpty());
    EXPECT_EQ(parts.slowest(), 1);
  }
}

TEST(LikeParts, OneFastPartDoesNotMakeTheRestSlow) {
  EXPECT_THAT(LikeParts<int>(Measure::rate, {{0, 5}, {1, 5}, {2, 10}}).below(0.8), IsEmpty());
}

TEST(LikeParts, APartIsSetOnlyAgainstItsClassAndIsNotJudgedAlone) {
  const LikeParts<int> parts(Measure::rate, {{0, 10, "new"}, {1, 10, "new"}, {2, 3, "old"}});
  EXPECT_THAT(parts.below(0.8), IsEmpty());
  EXPECT_TRUE(parts.of(0).judged());
  EXPECT_FALSE(parts.of(2).judged());
  EXPECT_EQ(parts.of(2).typical, 3);
  EXPECT_THAT(parts.typical("absent"), IsNan());
}

TEST(LikeParts, WhatWasNotMeasuredIsNeitherJudgedNorCompany) {
  const LikeParts<int> parts(Measure::cost, {{0, NAN}, {1, 2}});
  for (const int id : {0, 1, 7}) EXPECT_FALSE(parts.of(id).judged());
  EXPECT_EQ(parts.slowest(), std::nullopt);
  EXPECT_EQ(typical_of(Measure::rate, {NAN, 1, NAN, 2, 3}), 2);
}

TEST(LikeParts, APartThatDoesNothingIsSlow) {
  EXPECT_THAT(LikeParts<int>(Measure::rate, {{0, 0}, {1, 4}}).below(0.1), ElementsAre(0));
  EXPECT_THAT(LikeParts<int>(Measure::cost, {{0, INFINITY}, {1, 4}}).below(0.1), ElementsAre(0));
}

TEST(LikeParts, EnoughTrustedPartsSetTheStandardAgainstAMajority) {
  const std::vector<LikeParts<int>::Reading> readings{
      {0, 10, "", true}, {1, 10, "", true}, {2, 5}, {3, 5}, {4, 5}};
  EXPECT_THAT(LikeParts<int>(Measure::rate, readings, 2).below(0.8), ElementsAre(2, 3, 4));
  EXPECT_THAT(LikeParts<int>(Measure::rate, readings, 3).below(0.8), IsEmpty());
}

TEST(LikeParts, AHostIsAsSlowAsItsSlowestRank) {
  std::vector<RankRow> ranks(4);
  ranks[0].host = ranks[1].host = "a";
  ranks[2].host = ranks[3].host = "b";
  EXPECT_THAT(like_hosts(Measure::cost, ranks, {1, 1, 1, 4}).below(0.3), ElementsAre("b"));
  EXPECT_THAT(like_hosts(Measure::rate, ranks, {4, 1, 4, 4}).below(0.3), ElementsAre("a"));
  EXPECT_THAT(slow_ranks(Measure::cost, ranks, {1, 1, 1, 4}, {"b"}, 0.3), ElementsAre(3));
  EXPECT_THAT(slow_ranks(Measure::cost, ranks, {1, 1, 1, 4}, {"a"}, 0.3), IsEmpty());
}

}  // namespace
}  // namespace stallmap::record

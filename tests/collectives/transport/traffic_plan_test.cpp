#include "collectives/transport/traffic_plan.hpp"

#include <gmock/gmock.h>

#include "support/errors.hpp"

namespace stallmap::transport {
namespace {

TEST(Gradient, HasBucketsOf25MiBButEnoughToOverlap) {
  EXPECT_EQ(gradient_buckets(4), 1);
  EXPECT_EQ(gradient_buckets(256 * base::kKiB), 1);
  EXPECT_EQ(gradient_buckets(base::kMiB), 4);
  EXPECT_EQ(gradient_buckets(251 * base::kMiB), 11);
  EXPECT_EQ(gradient_buckets(100 * base::kGiB), 256);
}

TEST(Collectives, BothSpellingsMeanTheSame) {
  EXPECT_EQ(to_text(parse_collectives("alltoall:1K:every-2:off:3, bytes=1M operation=all_gather")),
            "alltoall:1024:every-2:off:3,all_gather:1048576:all:on:1");
  for (const char* bad : {"", "all_gather", "all_gather:0", "gather:1K", "all_gather:1K:rack",
                          "all_gather:1K:all:on:1:x", "op=all_gather bytes=1"})
    EXPECT_THROW(parse_collectives(bad), base::UsageError) << bad;
}

TEST(Collectives, GroupsFollowTheNodesOrTheRanks) {
  const std::vector<std::string> hosts{"a", "b", "a", "b", "c", "c"};
  const auto group = [&](const std::string& name) {
    return parse_collectives("all_reduce:4:" + name)[0].group.members(3, hosts);
  };
  EXPECT_THAT(group("node"), testing::ElementsAre(1, 3));
  EXPECT_THAT(group("rail"), testing::ElementsAre(2, 3, 5));
  EXPECT_THAT(group("3"), testing::ElementsAre(3, 4, 5));
  EXPECT_THAT(group("every-3"), testing::ElementsAre(0, 3));
  EXPECT_THAT(group("every-1-of-2"), testing::ElementsAre(2, 3));
  EXPECT_THAT(group("every-2-of-6"), testing::ElementsAre(1, 3, 5));
  EXPECT_THAT(test::usage_error([&] { return group("4"); }), testing::HasSubstr("a multiple of 4 ranks"));
}

TEST(TrafficPlan, WeightsGoFirstGradientsFollowTheirBucketsAndTheRestComesLast) {
  const auto list = parse_collectives("alltoall:1K:all:off,reduce_scatter:1K:all:on:2,all_gather:1K:all:on:4");
  std::string order;
  for (const PlannedCall& call : TrafficPlan(list, true).calls)
    order += std::to_string(call.entry) + (call.waits ? "@" + std::to_string(call.bucket) : "") + " ";
  EXPECT_EQ(order, "2 2 2 2 1@1 1@3 0@3 ");
  for (const PlannedCall& call : TrafficPlan(list, false).calls) EXPECT_TRUE(call.waits && call.bucket == 3);
}

}  // namespace
}  // namespace stallmap::transport

#include "base/host_list.hpp"

#include <gmock/gmock.h>

namespace stallmap::base {
namespace {

TEST(HostList, JoinsRunsAndKeepsPadding) {
  EXPECT_EQ(host_list({"gpu032", "gpu018", "login1", "gpu017", "gpu019", "gpu018"}), "gpu[017-019,032],login1");
  EXPECT_EQ(host_list({"n099", "n100"}), "n[099-100]");
  EXPECT_EQ(host_list({"n9", "n10", "n11"}), "n[9-11]");
}

TEST(HostList, NeverMakesARangeThatExpandsToOtherNames) {
  EXPECT_EQ(host_list({"n9", "n010"}), "n[9,010]");
  EXPECT_EQ(host_list({"n1", "n01"}), "n[1,01]");
}

TEST(HostList, TakesAnyName) {
  EXPECT_EQ(host_list({}), "");
  EXPECT_EQ(host_list({"head", "r1n2", "r1n1", "r2n1"}), "head,r1n[1-2],r2n1");
  EXPECT_EQ(host_list({"7", "8"}), "[7-8]");
  EXPECT_EQ(host_list({"n99999999999999999999", "n1"}), "n1,n99999999999999999999");
}

TEST(HostList, Ranks) {
  EXPECT_EQ(rank_list({3}), "rank 3");
  EXPECT_EQ(rank_list({10, 7, 0, 1, 2, 3, 9}), "ranks 0-3,7,9-10");
}

}  // namespace
}  // namespace stallmap::base

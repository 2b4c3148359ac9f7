#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/host_list.hpp"

namespace stallmap::base {
namespace {

TEST(HostPattern, FollowsSlurm) {
  EXPECT_THAT(
      expand_hosts("r[1-2]n[08-09,1],login x[9-10]-ib"),
      testing::ElementsAre("r1n08", "r1n09", "r1n1", "r2n08", "r2n09", "r2n1", "login", "x9-ib", "x10-ib"));
  EXPECT_THAT(expand_hosts(""), testing::IsEmpty());
  for (const char* bad :
       {"n[0-999999999]", "n[1-9999][1-9999]", "n[3-1]", "n[1", "n1]", "n[]", "n[a-b]", "n[1,,2]"})
    EXPECT_THROW(expand_hosts(bad), UsageError) << bad;
}

}  // namespace

}  // namespace stallmap::base

#include "io/bench/work_note.hpp"

#include <gtest/gtest.h>

namespace stallmap::bench {
namespace {

TEST(WorkNote, AnotherNodesLockIsTrustedOnlyWhereLocksAreShared) {
  const auto shared = [](const std::string& mount) {
    return locks_reach_all_nodes("1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:50 / /s rw shared:1 - " + mount + "\n",
                                 "0:50");
  };
  EXPECT_TRUE(shared("nfs4 a:/s rw,local_lock=none,addr=10.0.0.1"));
  EXPECT_FALSE(shared("nfs a:/s rw,nolock,local_lock=all"));
  EXPECT_TRUE(shared("lustre a@o2ib:/s rw,flock"));
  EXPECT_FALSE(shared("lustre a@o2ib:/s rw,localflock"));
  EXPECT_FALSE(shared("beegfs beegfs_nodev rw"));
}

}  // namespace

}  // namespace stallmap::bench

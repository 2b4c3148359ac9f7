#include "collectives/transport/gid_table.hpp"

#include <gmock/gmock.h>

#include "support/scoped_variable.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::transport {
namespace {

TEST(GidTable, RoceV2OverIpv4ComesFirstUnlessTheSiteNamesAnEntryThatIsInUse) {
  const test::TempFolder root;
  const auto add = [&](const std::string& index, const std::string& gid, const char* type) {
    root.write("sys/class/infiniband/mlx5_0/ports/1/gids/" + index, gid + "\n");
    root.write("sys/class/infiniband/mlx5_0/ports/1/gid_attrs/types/" + index, type);
  };
  VerbsPort port{"mlx5_0"};
  add("2", "0000:0000:0000:0000:0000:0000:0000:0000", "");
  EXPECT_EQ(choose_gid(port, root.path()), std::nullopt);
  add("0", "fe80:0000:0000:0000:0e42:a1ff:fe00:0001", "IB/RoCE v1");
  add("1", "fe80:0000:0000:0000:0e42:a1ff:fe00:0001", "RoCE v2");
  add("3", "fd00:0000:0000:0000:0000:0000:0000:0001", "RoCE v2");
  EXPECT_EQ(choose_gid(port, root.path()), 3);
  add("10", "0000:0000:0000:0000:0000:ffff:0a00:0001", "IB/RoCE v1");
  add("11", "0000:0000:0000:0000:0000:ffff:0a00:0001", "RoCE v2");
  for (const auto& [sites, chosen] : {std::pair("-1", 11), {"2", 11}, {"3", 3}}) {
    const test::ScopedVariable variable("NCCL_IB_GID_INDEX", sites);
    EXPECT_EQ(choose_gid(port, root.path()), chosen) << sites;
  }
  add("12", "fe80:0000:0000:0000:0101:0101:0101:0101", "RoCE v2");
  port.link_local = 0x0101010101010101;
  EXPECT_EQ(choose_gid(port, root.path()), 12);
}

}  // namespace
}  // namespace stallmap::transport

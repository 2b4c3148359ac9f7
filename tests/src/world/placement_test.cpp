#include "world/placement.hpp"

#include <gmock/gmock.h>

#include "support/temp_folder.hpp"
#include "world/exchange.hpp"
#include "world/machine.hpp"
#include "world/ports.hpp"

namespace stallmap::world {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

std::vector<double> allowances(const std::vector<Claim>& claims) {
  std::vector<double> found;
  for (const Portion& portion : share_out(claims)) found.push_back(portion.cpu_allowance);
  return found;
}

TEST(Placement, RanksDivideTheCpusThatTheyShare) {
  EXPECT_THAT(allowances({{"a", {0, 1, 2}}, {"a", {2, 3}}, {"b", {0, 1, 2, 3}}}), ElementsAre(2.5, 1.5, 4));
}

TEST(Placement, RanksDivideTheQuotaThatTheyShare) {
  EXPECT_THAT(allowances({{"a", {0, 1}, 1, "/job"},
                          {"a", {2, 3}, 1, "/job"},
                          {"a", {4, 5}, 0.05, "/own"},
                          {"b", {0, 1}, 8, "/job"}}),
              ElementsAre(0.5, 0.5, 0.05, 2));
}

TEST(Placement, RanksOfANodeNeedNotBeNeighbours) {
  EXPECT_THAT(share_out({{"a", {0}}, {"b", {0}}, {"a", {1}}}),
              ElementsAre(FieldsAre(0, 2, 2, 2, 1, 0, 1), FieldsAre(0, 1, 1, 2, 1, 0, 1),
                          FieldsAre(1, 2, 2, 2, 1, 0, 1)));
}

TEST(Placement, RanksOnTheSameCpusTakeTurns) {
  EXPECT_THAT(share_out({{"a", {0, 1}}, {"a", {0, 1}}}),
              ElementsAre(FieldsAre(0, 2, 2, 1, 1, 0, 2), FieldsAre(1, 2, 2, 1, 1, 1, 2)));
}

TEST(Route, IsASpanningTree) {
  constexpr int kRanks = 2000;
  std::vector<int> parents(kRanks, -1);
  for (int rank = 0; rank < kRanks; ++rank) {
    const Route route = Route::balanced(rank, kRanks);
    EXPECT_EQ(route.parent, parents.at(static_cast<std::size_t>(rank))) << rank;
    EXPECT_EQ(route.parent < 0, rank == 0);
    for (const int child : route.children) parents.at(static_cast<std::size_t>(child)) = rank;
  }
}

TEST(Machine, ListsRdmaPortsAndRealInterfaces) {
  const test::TempFolder sys;
  const std::string port = "class/infiniband/mlx5_0/ports/1/";
  sys.write(port + "link_layer", "InfiniBand\n");
  sys.write(port + "gids/0", "fe80:0000:0000:0000:0c42:a103:0065:1234\n");
  sys.write(port + "state", "4: ACTIVE\n");
  sys.write(port + "rate", "400 Gb/sec (4X NDR)\n");
  for (const std::string name : {"eth0", "br0", "veth0"}) {
    sys.write("class/net/" + name + "/type", "1\n");
    sys.write("class/net/" + name + "/operstate", name == "veth0" ? "down\n" : "up\n");
  }
  sys.write("class/net/eth0/address", "02:00:00:00:00:01\n");
  sys.write("class/net/eth0/speed", "1000\n");
  sys.write("class/net/br0/bridge/stp_state", "0\n");
  sys.write("class/net/lo/type", "772\n");
  EXPECT_THAT(list_ports(sys.path(), "leaf3"),
              ElementsAre(FieldsAre("", "mlx5_0", 1, "InfiniBand", "0c42:a103:0065:1234", "ACTIVE", 50e9, 0,
                                    "leaf3", "", "", "", -1, 0),
                          FieldsAre("", "eth0", 1, "Ethernet", "02:00:00:00:00:01", "up", 125e6, 0, "", "", "",
                                    "", -1, 0)));

  sys.write("class/infiniband/mlx5_1/ports/1/state", "1: DOWN\n");
  const auto ports = list_ports(sys.path(), "leaf3");
  ASSERT_EQ(ports.size(), 3);
  EXPECT_EQ(ports[0].leaf_switch, "") << "each rail has its own";
  EXPECT_EQ(ports[1].rail, 1);
  EXPECT_TRUE(std::isnan(ports[1].bytes_per_s));
}

TEST(Machine, FindsTheLeafUnlessItIsAmbiguous) {
  EXPECT_EQ(leaf_switch("spine.leaf3.gpu017", "switch.switch.node"), "leaf3");
  EXPECT_EQ(leaf_switch("gpu017", "node"), "");
  EXPECT_EQ(leaf_switch("nvl3.gpu017", "block.node"), "");
  EXPECT_EQ(leaf_switch("leaf3.gpu017.example", "switch.node"), "");
}

}  // namespace
}  // namespace stallmap::world

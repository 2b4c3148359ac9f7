#include "collectives/links/rail_plan.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "collectives/transport/pairing.hpp"

namespace stallmap::links {
namespace {

using testing::ElementsAre;

TEST(Pairing, EveryPairMeetsExactlyOnce) {
  for (const int nodes : {2, 3, 4, 7, 8, 33, 64}) {
    std::set<std::pair<int, int>> met;
    for (const int round : transport::spread_rounds(nodes)) {
      for (int node = 0; node < nodes; ++node) {
        const int partner = transport::partner_in(round, node, nodes);
        if (partner < 0) continue;
        ASSERT_EQ(transport::partner_in(round, partner, nodes), node);
        ASSERT_TRUE(partner != node && met.emplace(node, partner).second);
      }
    }
    EXPECT_EQ(met.size(), nodes * (nodes - 1));
    EXPECT_EQ(transport::round_count(nodes), nodes % 2 == 0 ? nodes - 1 : nodes);
  }
}

TEST(Pairing, ASparseScheduleGrowsAsTheLogarithm) {
  EXPECT_EQ(transport::sparse_rounds(3).size(), 3);
  EXPECT_EQ(transport::sparse_rounds(4096).size(), 15);
  for (int node = 0; node < 101; ++node) {
    std::set<int> partners;
    for (const int round : transport::sparse_rounds(101))
      partners.insert(transport::partner_in(round, node, 101));
    EXPECT_TRUE(partners.contains(node - 1) && partners.contains(node < 100 ? node + 1 : -1)) << node;
  }
}

NodeNics::Nic nic(const char* device, const char* state, const char* bridges = "") {
  NodeNics::Nic made{{}, bridges};
  made.port.device = device;
  made.port.state = state;
  return made;
}

std::vector<std::string> describe(const std::vector<NodeNics>& nodes,
                                  const std::vector<std::string>& named = {}) {
  std::vector<std::string> lines;
  for (const RailPortRow& row : plan_rails(nodes, named, true))
    lines.push_back(fmt::format("{} {} {} {} host {} gpu {}", row.rail, row.host, row.nic, row.state,
                                row.host_rank, row.gpu_rank));
  return lines;
}

TEST(RailPlan, EachRailGetsThePinnedRankAndTheNearestGpu) {
  const std::vector nics{nic("eno1", "up"), nic("mlx5_0", "ACTIVE", "pci0/a/x"), nic("mlx5_1", "DOWN"),
                         nic("mlx5_2", "ACTIVE", "pci1/b/x")};
  const std::vector<NodeNics> nodes{{"a", {{0, "mlx5_0:1", "pci1/b/y"}, {1, "mlx5_2:1", "pci0/a/y"}}, nics},
                                    {"b", {{2, "mlx5_0:1", "pci1/b/y"}}, nics}};
  EXPECT_THAT(describe(nodes),
              ElementsAre("0 a mlx5_0:1 ACTIVE host 0 gpu 1", "0 b mlx5_0:1 ACTIVE host 2 gpu -1",
                          "1 a mlx5_2:1 ACTIVE host 1 gpu 0", "1 b mlx5_2:1 ACTIVE host -1 gpu 2"));
  EXPECT_THAT(describe(nodes, {"eno1"}), ElementsAre("0 a eno1 up host 0 gpu 0", "0 b eno1 up host 2 gpu 2"));
}

TEST(RailPlan, RdmaPortsOfTheRarerLinkLayerAreLeftOut) {
  std::vector nics{nic("mlx5_0", "ACTIVE"), nic("mlx5_1", "ACTIVE")};
  nics[0].port.link_layer = "Ethernet";
  nics[1].port.link_layer = "InfiniBand";
  EXPECT_THAT(describe({{"a", {{0}}, nics}, {"b", {{1}}, nics}}),
              ElementsAre("0 a mlx5_1:1 ACTIVE host 0 gpu 0", "0 b mlx5_1:1 ACTIVE host 1 gpu 1"));
}

TEST(RailPlan, APortThatIsDownOnOneOfTwoNodesIsKept) {
  EXPECT_THAT(describe({{"a", {{0}}, {nic("eno1", "up"), nic("mlx5_0", "ACTIVE")}},
                        {"b", {{1}}, {nic("eno1", "up"), nic("mlx5_0", "DOWN")}}}),
              ElementsAre("0 a mlx5_0:1 ACTIVE host 0 gpu 0", "0 b mlx5_0:1 DOWN host -1 gpu -1"));
}

TEST(RailPlan, AMissingPortDoesNotShiftTheOthers) {
  const std::vector both{nic("eth0", "up"), nic("eth1", "up")};
  const auto lines = describe({{"a", {{0}}, both}, {"b", {{1}}, both}, {"c", {{2}}, {nic("eth1", "up")}}});
  EXPECT_EQ(lines.at(2), "0 c eth0 absent host -1 gpu -1");
  EXPECT_EQ(lines.at(5), "1 c eth1 up host 2 gpu 2");
}

TEST(RailPlan, PortsThatAreNamedDifferentlyAreMatchedInOrder) {
  EXPECT_THAT(describe({{"a", {{0}}, {nic("ibp12s0", "ACTIVE")}}, {"b", {{1}}, {nic("mlx5_0", "ACTIVE")}}}),
              ElementsAre("0 a ibp12s0:1 ACTIVE host 0 gpu 0", "0 b mlx5_0:1 ACTIVE host 1 gpu 1"));
}

}  // namespace
}  // namespace stallmap::links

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

NodeNics::Nic nic(const char* device, const char* state, const char* address = "", const char* bridges = "") {
  return {{.device = device, .state = state, .pci_address = address}, {bridges}};
}

NodeNics::Gpu gpu(const char* bridges) {
  return {bridges, {bridges}};
}

std::vector<std::string> describe(const std::vector<NodeNics>& nodes,
                                  const std::vector<std::string>& named = {}) {
  std::vector<std::string> lines;
  for (const RailPortRow& row : plan_rails(nodes, named).ports)
    lines.push_back(fmt::format("{} {} {} {}", row.rail, row.host, row.nic, row.state));
  return lines;
}

TEST(RailPlan, EachPortGetsTheNearestGpuAndOneRankCanDriveAll) {
  const std::vector nics{nic("eno1", "up"), nic("mlx5_0", "ACTIVE", "1a", "pci0/a/x"),
                         nic("mlx5_1", "DOWN", "1b"), nic("mlx5_2", "ACTIVE", "2a", "pci1/b/x")};
  const std::vector gpus{gpu("pci0/a/y"), gpu("pci1/b/y")};
  const std::vector<NodeNics> nodes{{"a", {{0, gpus[1]}, {1, gpus[0]}}, nics, gpus},
                                    {"b", {{2, gpus[1]}}, nics, gpus}};
  std::vector<std::array<std::int64_t, 3>> drivers;
  for (const RailPortRow& row : plan_rails(nodes, {}).ports)
    drivers.push_back({row.host_rank, row.gpu_rank, row.gpudirect_rank});
  EXPECT_THAT(drivers, ElementsAre(ElementsAre(1, 1, 1), ElementsAre(2, -1, -1), ElementsAre(0, 0, 0),
                                   ElementsAre(2, 2, 2)));
  EXPECT_THAT(describe(nodes, {"eno1"}), ElementsAre("0 a eno1 up", "0 b eno1 up"));
}

TEST(RailPlan, InfiniBandWinsATieAndRailsMayBeFabricsOfTheirOwn) {
  std::vector nics{nic("mlx5_0", "ACTIVE"), nic("mlx5_1", "ACTIVE"), nic("mlx5_2", "ACTIVE")};
  nics[0].port.link_layer = "Ethernet";
  nics[1].port.link_layer = nics[2].port.link_layer = "InfiniBand";
  nics[1].port.sm_lid = 1;
  nics[2].port.sm_lid = 2;
  EXPECT_THAT(describe({{"a", {{0}}, nics}}), ElementsAre("0 a mlx5_1:1 ACTIVE", "1 a mlx5_2:1 ACTIVE"));
}

TEST(RailPlan, TheMainFabricCarriesMostAndKeepsItsDegradedPorts) {
  std::vector<NodeNics::Nic> nics;
  for (const auto& [name, gbit] :
       {std::pair("a", 25), {"b", 25}, {"c", 25}, {"d", 400}, {"e", 400}, {"f", 200}, {"g", 200}}) {
    record::PortRow& port = nics.emplace_back(nic(name, "ACTIVE")).port;
    std::tie(port.bytes_per_s, port.link_layer, port.sm_lid) =
        std::tuple(gbit * 125e6, gbit > 25 ? "InfiniBand" : "Ethernet", gbit > 25 ? 1 : -1);
  }
  EXPECT_THAT(describe({{"n", {{0}}, nics}}),
              ElementsAre("0 n d:1 ACTIVE", "1 n e:1 ACTIVE", "2 n f:1 ACTIVE", "3 n g:1 ACTIVE"));
}

TEST(RailPlan, APortThatIsDownOrSlowOnOneNodeStaysUnderTest) {
  std::vector sound{nic("mlx5_0", "ACTIVE", "1a"), nic("mlx5_1", "ACTIVE", "2a"),
                    nic("mlx5_2", "ACTIVE", "3a")};
  for (NodeNics::Nic& own : sound) own.port.bytes_per_s = 50e9;
  std::vector sick = sound;
  sick[0].port.state = "DOWN";
  sick[1].port.bytes_per_s = 25e9;
  const auto lines = describe({{"a", {{0}}, sick}, {"b", {{1}}, sound}});
  ASSERT_EQ(lines.size(), 6);
  EXPECT_EQ(lines[0], "0 a mlx5_0:1 DOWN");
  EXPECT_EQ(lines[2], "1 a mlx5_1:1 ACTIVE");
}

TEST(RailPlan, AGpusOnlyPortIsUnderTestThoughItIsDownEverywhereAndASpareIsNot) {
  const std::vector nics{nic("mlx5_0", "ACTIVE", "1a.0", "pci0/a/x"), nic("mlx5_1", "DOWN", "1a.1", "pci0/a/x"),
                         nic("mlx5_2", "DOWN", "2a.0", "pci1/b/x")};
  EXPECT_THAT(describe({{"a", {{0}}, nics, {gpu("pci0/a/y"), gpu("pci0/a/z"), gpu("pci1/b/y")}}}),
              ElementsAre("0 a mlx5_0:1 ACTIVE", "1 a mlx5_2:1 DOWN"));
}

TEST(RailPlan, AMissingCardIsFoundByItsAddressThoughTheNamesShift) {
  const std::vector all{nic("mlx5_0", "ACTIVE", "1a"), nic("mlx5_1", "ACTIVE", "2a"),
                        nic("mlx5_2", "ACTIVE", "3a")};
  const std::vector<NodeNics> nodes{
      {"a", {{0}}, {nic("mlx5_0", "ACTIVE", "1a"), nic("mlx5_1", "ACTIVE", "3a")}}, {"b", {{1}}, all}};
  EXPECT_THAT(describe(nodes),
              ElementsAre("0 a mlx5_0:1 ACTIVE", "0 b mlx5_0:1 ACTIVE", "1 a 2a absent", "1 b mlx5_1:1 ACTIVE",
                          "2 a mlx5_1:1 ACTIVE", "2 b mlx5_2:1 ACTIVE"));
  EXPECT_THAT(describe(nodes, {"mlx5_1"}), ElementsAre("0 a 2a absent", "0 b mlx5_1:1 ACTIVE"));
}

TEST(RailPlan, AMissingPlainPortDoesNotShiftTheOthers) {
  const std::vector both{nic("eth0", "up"), nic("eth1", "up")};
  const auto lines = describe({{"a", {{0}}, both}, {"b", {{1}}, both}, {"c", {{2}}, {nic("eth1", "up")}}});
  EXPECT_EQ(lines.at(2), "0 c eth0 absent");
  EXPECT_EQ(lines.at(5), "1 c eth1 up");
}

TEST(RailPlan, NodesThatAreBuiltOtherwiseAreMatchedInOrder) {
  EXPECT_THAT(
      describe({{"a", {{0}}, {nic("ibp12s0", "ACTIVE", "0c")}}, {"b", {{1}}, {nic("mlx5_0", "ACTIVE", "1a")}}}),
      ElementsAre("0 a ibp12s0:1 ACTIVE", "0 b mlx5_0:1 ACTIVE"));
}

TEST(RailPlan, AGpusEfaPortsAreOneRailThatIsDownIfOneIs) {
  std::vector nics{nic("efa0", "ACTIVE", "1a", "pci0/a/x"), nic("efa1", "ACTIVE", "1b", "pci0/a/x"),
                   nic("efa2", "ACTIVE", "2a", "pci1/b/x"), nic("efa3", "ACTIVE", "2b", "pci1/b/x")};
  for (NodeNics::Nic& own : nics) own.port.fabric = "efa";
  const std::vector gpus{gpu("pci0/a/y"), gpu("pci1/b/y")};
  std::vector<NodeNics> nodes{{"a", {{0, gpus[0]}, {1, gpus[1]}}, nics, gpus},
                              {"b", {{2, gpus[0]}, {3, gpus[1]}}, nics, gpus}};
  nodes[1].nics[3].port.state = "DOWN";
  EXPECT_THAT(describe(nodes), ElementsAre("0 a efa0:1+efa1:1 ACTIVE", "0 b efa0:1+efa1:1 ACTIVE",
                                           "1 a efa2:1+efa3:1 ACTIVE", "1 b efa2:1+efa3:1 DOWN"));
  EXPECT_EQ(plan_rails(nodes, {}).ports.at(3).pci_address, "2b");
}

}  // namespace
}  // namespace stallmap::links

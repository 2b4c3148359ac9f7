#include "world/ports.hpp"

#include <gmock/gmock.h>

#include "support/temp_folder.hpp"

namespace stallmap::world {
namespace {

using testing::ElementsAre;
using testing::Pair;

record::PortRow port_named(const char* device, const char* state) {
  record::PortRow port;
  port.device = device;
  port.state = state;
  return port;
}

TEST(Ports, InfiniBandCountsWordsOfFourBytes) {
  const test::TempFolder root;
  const std::string folder = "sys/class/infiniband/mlx5_2/ports/1/";
  root.write(folder + "counters/port_xmit_data", "1000\n");
  root.write(folder + "counters/port_rcv_data", "5000000000\n");
  root.write(folder + "counters/symbol_error", "3\n");
  root.write(folder + "counters/port_xmit_wait", "N/A (no PMA)\n");
  root.write(folder + "hw_counters/packet_seq_err", "0\n");
  const record::PortRow port = port_named("mlx5_2", "ACTIVE");
  const Traffic traffic = read_traffic(port, root.path());
  EXPECT_EQ(std::pair(traffic.sent, traffic.received),
            std::pair(std::int64_t{4000}, std::int64_t{20'000'000'000}));
  EXPECT_THAT(read_trouble_counters(port, root.path()),
              ElementsAre(Pair("packet_seq_err", 0), Pair("symbol_error", 3)));
}

TEST(Ports, EthernetHasTheNodesTcpRetransmissions) {
  const test::TempFolder root;
  root.write("sys/class/net/eth1/statistics/rx_crc_errors", "2\n");
  root.write("proc/net/snmp", "Ip: A B\nIp: 1 2\nTcp: MaxConn OutSegs RetransSegs InErrs\nTcp: -1 900 17 0\n");
  EXPECT_THAT(read_trouble_counters(port_named("eth1", "up"), root.path()),
              ElementsAre(Pair("rx_crc_errors", 2), Pair("tcp_retransmissions", 17)));
  EXPECT_EQ(read_traffic(port_named("eth1", "up"), root.path()).sent, -1);
}

TEST(Ports, ABondHasTheRateAndTheCountersOfItsMembersAndAManagementDeviceIsNoPort) {
  const test::TempFolder root;
  for (const std::string device : {"mlx5_bond_0", "smi0"}) {
    for (const auto& [name, text] : {std::pair("state", "4: ACTIVE"),
                                     {"link_layer", "Ethernet"},
                                     {"rate", "200 Gb/sec (4X HDR)"},
                                     {"gid_attrs/ndevs/0", "bond0"}})
      root.write("sys/class/infiniband/" + device + "/ports/1/" + name, text);
  }
  root.write("sys/class/net/bond0/bonding/slaves", "eth0 eth1\n");
  for (const std::string member : {"eth0", "eth1"}) {
    root.write("sys/class/net/" + member + "/operstate", "up");
    root.write("sys/class/net/" + member + "/carrier_changes", "3");
  }
  const std::vector<record::PortRow> ports = list_ports(root.path() + "/sys", "");
  ASSERT_EQ(ports.size(), 1);
  EXPECT_EQ(ports[0].bytes_per_s, 50e9);
  EXPECT_THAT(read_trouble_counters(ports[0], root.path()), ElementsAre(Pair("carrier_changes", 6)));
}

TEST(Ports, ACounterThatWasResetSaysNothing) {
  const Traffic rise = Traffic{5, 900}.since({700, 100});
  EXPECT_EQ(std::pair(rise.sent, rise.received), std::pair(std::int64_t{-1}, std::int64_t{800}));
}

}  // namespace
}  // namespace stallmap::world

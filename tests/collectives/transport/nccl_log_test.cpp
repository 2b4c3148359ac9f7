#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "collectives/transport/log_tap.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::transport {
namespace {

TransportRow read_log(const std::string& text) {
  TransportRow transport;
  for (const std::string& line : base::split(text, '\n')) read_nccl_log_line(line, transport);
  return transport;
}

TransportRow read_messages(const std::vector<std::string>& messages) {
  return read_log("7: n1:20:31 [0] NCCL INFO " + base::join(messages, "\r\nn1:20:31 [0] NCCL INFO "));
}

TEST(NcclLog, CountsEachKindOfConnection) {
  const auto seen = read_messages(
      {"Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read",
       "Channel 01 : 0[1a000] -> 1[3b000] via P2P/direct pointer", "Channel 00/0 : 0[0] -> 9[1] via P2P/MNNVL",
       "Channel 00 : 0[0] -> 2[2] via SHM/direct/direct", "Ring 00 : 0[0] -> 2[2] via direct shared memory",
       "Channel 00/0 : 0[0] -> 8[0] [send] via NET/Some Plugin/3(2)/GDRDMA(PCI)/Shared",
       "Ring 01 : 8 -> 0 [receive] via NET/Some Plugin/0 comm 0x55 nRanks 16"});
  EXPECT_EQ(std::tuple(seen.p2p, seen.multi_node_nvlink, seen.shm, seen.net, seen.gdr, seen.pxn),
            std::tuple(2, 1, 2, 2, 1, 1));
  EXPECT_EQ(seen.network, "Some Plugin");
}

TEST(NcclLog, ANetworkThatIsOnlyLoadedIsNotUsed) {
  const auto seen = read_messages(
      {"Using network Socket", "NET/IB : No device found.", "Connected all rings, use ring PXN 0 GDR 1"});
  EXPECT_EQ(std::tuple(seen.net, seen.gdr, seen.network), std::tuple(0, 0, ""));
}

TEST(NcclLog, ATornLineSaysNothing) {
  EXPECT_EQ(read_messages(
                {"Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDR",
                 "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB",
                 "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0n2:20:31 [0] NCCL INFO Connected all trees"})
                .net,
            0);
}

TEST(NcclLog, NvlsThatIsAvailableIsNotYetOn) {
  const std::string available = "NVLS multicast support is available on dev 0";
  EXPECT_EQ(read_messages({"Init COMPLETE"}).nvls, "");
  EXPECT_EQ(read_messages({available}).nvls, "available");
  EXPECT_EQ(read_messages({available, "8 coll channels, 0 nvls channels, 8 p2p channels"}).nvls, "off");
  EXPECT_EQ(read_messages({available, "Connected NVLS tree", "8 coll channels, 10 nvls channels"}).nvls, "on");
}

TEST(NcclLog, RealLogsGiveWhatTheirSourcesSay) {
  const auto folder = base::environment_variable("STALLMAP_SAMPLES");
  if (!folder) GTEST_SKIP() << "set STALLMAP_SAMPLES to the folder that holds nccl-debug/";
  const auto describe = [&](const std::string& name) {
    const TransportRow seen = read_log(test::read_file(*folder + "/nccl-debug/" + name + ".log"));
    return fmt::format("{}{}{}{}{}", seen.p2p > 0 ? "p2p " : "", seen.shm > 0 ? "shm " : "", seen.network,
                       seen.gdr > 0 ? " gdr" : "", seen.nvls == "on" ? "nvls" : "");
  };
  const std::map<std::string, std::string> expected{{"socket-fallback-polaris", "p2p Socket"},
                                                    {"libfabric-cxi-gdrdma-on", "p2p AWS Libfabric gdr"},
                                                    {"libfabric-cxi-gdrdma-off", "p2p AWS Libfabric"},
                                                    {"ib-gdrdma-off-a100", "p2p IB"},
                                                    {"single-node-p2p-v100", "p2p "},
                                                    {"fastsocket-horovod-nccl2.4", "p2p FastSocket"},
                                                    {"shm-instead-of-p2p", "shm "},
                                                    {"roce-gdrdma-off", "IB"},
                                                    {"nvls-on-p5-2nodes", "nvls"},
                                                    {"topo-file-override-1-nvlink", ""},
                                                    {"srun-label-prefix-efa", ""}};
  for (const auto& [name, transport] : expected) EXPECT_EQ(describe(name), transport) << name;
}

}  // namespace
}  // namespace stallmap::transport

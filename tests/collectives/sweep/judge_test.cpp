#include <fmt/format.h>
#include <gmock/gmock.h>

#include "collectives/sweep/rows.hpp"
#include "collectives/sweep/sweep.hpp"
#include "collectives/transport/rows.hpp"
#include "record/inventory_rows.hpp"
#include "support/judging.hpp"

namespace stallmap::sweep {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// An all-reduce on two nodes, each with eight GPUs and eight NICs of 50 GB/s.
class CollectiveDiagnosis : public testing::Test {
 protected:
  static constexpr double kLatency = 30e-6;
  static constexpr double kRate = 250e9;

  void judge() {
    record::RunRecord record;
    record.command = "collective";
    record.settings = {{"collective", "all_reduce"}, {"average", average}};
    std::vector<record::RankRow> ranks(16);
    std::vector<MemberRow> members;
    std::vector<record::PortRow> ports;
    std::vector<transport::TransportRow> transports;
    std::vector<CaseTrafficRow> traffic;
    for (std::int64_t rank = 0; rank < 16; ++rank) {
      record::RankRow& own = ranks[static_cast<std::size_t>(rank)];
      own.host = rank < 8 ? "a" : "b";
      own.gpu_name = "NVIDIA H100 80GB HBM3";
      members.push_back({.rank = rank, .group = colour(rank), .pid = 1, .device = rank % 8, .nvlinks = 18});
      record::PortRow& port = ports.emplace_back();
      port.host = own.host;
      port.device = fmt::format("mlx5_{}", rank % 8);
      port.port = 1;
      port.link_layer = "InfiniBand";
      port.state = "ACTIVE";
      port.bytes_per_s = 50e9;
      transports.push_back(rank < 8 ? on_a : on_b);
      transports.back().rank = rank;
      if (rank == staged) transports.back().gdr = 0;
      if (nics_in_use > 0)
        traffic.push_back({.id = 4,
                           .host = own.host,
                           .nic = name_of(port),
                           .sent_bytes = rank % 8 < nics_in_use ? (21LL << 30) / nics_in_use : 0,
                           .received_bytes = 0});
    }
    std::vector<CaseRow> cases;
    std::vector<CaseTimeRow> times;
    for (std::int64_t bytes = 1024; bytes <= 1LL << 30; bytes *= 32) {
      const double seconds = kLatency + static_cast<double>(bytes) / kRate;
      for (std::int64_t rank = 0; rank < 16; ++rank)
        times.push_back({.id = std::ssize(cases),
                         .rank = rank,
                         .seconds = seconds * slowness(rank),
                         .median_seconds = seconds,
                         .p99_seconds = seconds,
                         .wrong = 0});
      cases.push_back({.id = std::ssize(cases),
                       .requested_bytes = bytes,
                       .type = "float",
                       .element_bytes = 4,
                       .reduction = "sum",
                       .operations = 21});
    }
    record.ranks = record::to_table(ranks);
    record.ports = record::to_table(ports);
    record.probe("groups").tables["members"] = record::to_table(members);
    record.probe("sweep").tables = {{"cases", record::to_table(cases)},
                                    {"times", record::to_table(times)},
                                    {"traffic", record::to_table(traffic)}};
    record.probe("transport").tables["ranks"] = record::to_table(transports);
    found = test::diagnose(sweep::feature(), record);
    largest = record::from_table<RateRow>(found.tables.at("rows")).back();
    findings.clear();
    for (const record::Finding& finding : found.findings)
      findings.push_back(finding.kind + (finding.hosts.empty() ? "" : " " + finding.hosts.front()));
  }

  std::function<std::int64_t(std::int64_t)> colour = [](std::int64_t) { return 0; };
  std::function<double(std::int64_t)> slowness = [](std::int64_t) { return 1; };
  std::int64_t average = 1;
  std::int64_t staged = -1;
  std::int64_t nics_in_use = 0;
  transport::TransportRow on_a{.p2p = 4, .net = 4, .gdr = 2, .network = "IB"};
  transport::TransportRow on_b = on_a;
  record::Diagnosis found;
  RateRow largest;
  std::vector<std::string> findings;
};

TEST_F(CollectiveDiagnosis, TheBusBandwidthIsSetBesideTheWire) {
  judge();
  EXPECT_THAT(findings, IsEmpty());
  EXPECT_NEAR(largest.busbw_bytes_per_s / (8 * largest.wire_bytes_per_s), 1.875, 1e-9);
  EXPECT_DOUBLE_EQ(largest.ceiling_bytes_per_s, 1.875 * 8 * 50e9);
  const FitRow fit = record::from_table<FitRow>(found.tables.at("fits")).at(0);
  EXPECT_NEAR(fit.latency_seconds, kLatency, 1e-9);
  EXPECT_NEAR(fit.algbw_bytes_per_s, kRate, 1e3);
}

TEST_F(CollectiveDiagnosis, TheTimeIsRankZerosOrTheMeanOrTheLeastOrTheMost) {
  slowness = [](std::int64_t rank) { return rank == 0 ? 2 : rank == 1 ? 16 : 1; };
  std::vector<double> ratios;
  for (average = 0; average < 4; ++average) {
    judge();
    ratios.push_back(std::round(largest.seconds / largest.median_seconds));
  }
  EXPECT_THAT(ratios, ElementsAre(2, 2, 1, 16));
}

TEST_F(CollectiveDiagnosis, ASlowRailThatTheMeanDilutesIsFoundAndNamesNoHost) {
  colour = [](std::int64_t rank) { return rank % 8; };
  slowness = [](std::int64_t rank) { return rank % 8 == 3 ? 2 : 1; };
  judge();
  EXPECT_THAT(findings, ElementsAre("slow_group"));
  EXPECT_THAT(found.findings[0].text, testing::StartsWith("Group 3 (on a,b) reaches only 50% "));
  EXPECT_DOUBLE_EQ(largest.ceiling_bytes_per_s, 50e9);
}

TEST_F(CollectiveDiagnosis, GroupsWithinNodesAreHeldAgainstNvlink) {
  colour = [](std::int64_t rank) { return rank / 8; };
  slowness = [](std::int64_t rank) { return rank < 8 ? 1 : 2; };
  judge();
  EXPECT_THAT(findings, ElementsAre("slow_group b"));
  EXPECT_DOUBLE_EQ(largest.ceiling_bytes_per_s, 450e9);
  EXPECT_TRUE(std::isnan(largest.wire_bytes_per_s));
}

TEST_F(CollectiveDiagnosis, IdleNicsDoNotLowerTheCeiling) {
  nics_in_use = 1;
  judge();
  EXPECT_THAT(findings, ElementsAre("idle_nics a"));
  EXPECT_DOUBLE_EQ(largest.ceiling_bytes_per_s, 1.875 * 8 * 50e9);
  EXPECT_DOUBLE_EQ(largest.wire_bytes_per_s, largest.algbw_bytes_per_s);
}

TEST_F(CollectiveDiagnosis, OneRankWithoutGpuDirectIsNotHiddenByItsNeighbours) {
  staged = 11;
  judge();
  EXPECT_THAT(findings, ElementsAre("gpudirect_off b"));
  EXPECT_THAT(found.findings[0].text, testing::HasSubstr("rank 11 "));
  EXPECT_EQ(record::from_table<transport::HostTransportRow>(found.tables.at("transport")).at(1).gpudirect_rdma,
            "partly");
}

TEST_F(CollectiveDiagnosis, SocketsBesideInfiniBandAndGpuDirectOffAreFindings) {
  on_a = {.net = 4, .network = "Socket"};
  on_b.gdr = 0;
  judge();
  EXPECT_THAT(findings, ElementsAre("socket_fallback a", "gpudirect_off b"));
  on_a = on_b = {};
  judge();
  EXPECT_THAT(findings, IsEmpty()) << "an unknown transport is no finding";
}

}  // namespace
}  // namespace stallmap::sweep

#include <gmock/gmock.h>

#include "collectives/links/links.hpp"
#include "collectives/links/rows.hpp"
#include "record/inventory_rows.hpp"
#include "support/judging.hpp"

namespace stallmap::links {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// One InfiniBand rail, all pairs, with up to 1% of scatter.
class LinksDiagnosis : public testing::Test {
 protected:
  static std::string host(int node) { return "n" + std::to_string(node); }

  std::vector<std::string> judge(int nodes, const std::function<double(int from, int to)>& share) {
    std::vector<record::NodeRow> hosts;
    std::vector<RailPortRow> ports;
    std::vector<PortUseRow> uses;
    std::vector<TransferRow> transfers;
    for (int from = 0; from < nodes; ++from) {
      hosts.emplace_back().host = host(from);
      ports.push_back({.host = host(from),
                       .nic = "mlx5_0:1",
                       .rdma = 1,
                       .state = "ACTIVE",
                       .line_bytes_per_s = from == downtrained ? 25e9 : 50e9,
                       .host_rank = from});
      uses.push_back({.host = host(from),
                      .nic = "mlx5_0:1",
                      .sent_bytes = 1000,
                      .received_bytes = 1000,
                      .counted_sent_bytes = from == elsewhere ? 400 : 1010,
                      .counted_received_bytes = 1010,
                      .state_before = "ACTIVE",
                      .state_after = "ACTIVE",
                      .line_bytes_per_s = 50e9});
      for (int to = 0; to < nodes; ++to) {
        const double seconds = (1 + 0.001 * ((from * 7 + to * 3) % 10)) / share(from, to) / 48;
        if (from != to)
          transfers.push_back({.source = host(from),
                               .target = host(to),
                               .alone = retested,
                               .bytes = 1'000'000'000,
                               .least_seconds = 0.995 * seconds,
                               .median_seconds = seconds,
                               .most_seconds = 1.1 * seconds,
                               .latency_seconds = 2e-6,
                               .latency_p99_seconds = 3e-6});
      }
    }
    for (const auto& [from, to, rate] : later_alone) {
      transfers.push_back({.source = host(from),
                           .target = host(to),
                           .alone = 1,
                           .bytes = 1'000'000'000,
                           .least_seconds = 1 / rate / 48,
                           .median_seconds = 1 / rate / 48});
    }
    record::RunRecord record;
    record.command = "links";
    record.status = record::run_status::kComplete;
    record.nodes = record::to_table(hosts);
    record.probe("rails").tables["ports"] = record::to_table(ports);
    record.probe("host_rail0").tables = {{"transfers", record::to_table(transfers)},
                                         {"ports", record::to_table(uses)},
                                         {"counters", record::to_table(rises)}};
    found = test::diagnose(links::feature(), record);
    std::vector<std::string> lines;
    for (const record::Finding& finding : found.findings) {
      lines.push_back(name_of(finding.severity) + " " + finding.kind);
      for (const std::string& name : finding.hosts) lines.back() += " " + name;
      if (!finding.direction.empty()) lines.back() += " " + finding.direction;
    }
    return lines;
  }

  std::int64_t retested = 1;
  std::vector<std::tuple<int, int, double>> later_alone;  ///< from, to, and the share of the full rate
  int downtrained = -1;
  int elsewhere = -1;  ///< the node whose bytes its port does not count
  std::vector<CounterRiseRow> rises;
  record::Diagnosis found;
};

TEST_F(LinksDiagnosis, ASoundRailHasNoFinding) {
  rises = {{.host = "n1", .nic = "mlx5_0:1", .counter = "port_xmit_wait", .increase = 90'000},
           {.host = "n2", .nic = "mlx5_0:1", .counter = "packet_seq_err", .increase = 4}};
  EXPECT_THAT(judge(8, [](int, int) { return 1; }), IsEmpty());
}

TEST_F(LinksDiagnosis, ASlowHostIsNamedWithItsDirectionAndItsVictimsAreNot) {
  for (const int nodes : {3, 4, 9}) {
    EXPECT_THAT(judge(nodes, [](int from, int) { return from == 1 ? 0.9 : 1; }),
                ElementsAre("fail slow_link n1 send"));
    EXPECT_THAT(judge(nodes, [](int, int to) { return to == 2 ? 0.3 : 1; }),
                ElementsAre("fail slow_link n2 receive"));
    EXPECT_THAT(judge(nodes, [](int from, int to) { return from == 0 || to == 0 ? 0.5 : 1; }),
                ElementsAre("fail slow_link n0 both"));
  }
}

TEST_F(LinksDiagnosis, ASmallLossIsOnlyAWarning) {
  EXPECT_THAT(judge(8, [](int from, int) { return from == 1 ? 0.935 : 1; }),
              ElementsAre("warn slow_link n1 send"));
}

TEST_F(LinksDiagnosis, AHostThatWasNotRetestedAloneDoesNotFail) {
  retested = 0;
  EXPECT_THAT(judge(8, [](int from, int) { return from == 1 ? 0.5 : 1; }),
              ElementsAre("warn slow_link n1 send"));
}

TEST_F(LinksDiagnosis, ARetestThatAnUplinkHeldBackConfirmsNothing) {
  retested = 0;
  const auto disturbed = [](int from, int) { return from == 1 ? 0.87 : 1; };
  later_alone = {{1, 4, 0.25}};
  EXPECT_THAT(judge(8, disturbed), ElementsAre("warn slow_link n1 send"));
  later_alone = {{1, 4, 0.87}};
  EXPECT_THAT(judge(8, disturbed), ElementsAre("fail slow_link n1 send"));
}

TEST_F(LinksDiagnosis, OfTwoNodesALowStatedRateOrASmallGapShows) {
  EXPECT_THAT(judge(2, [](int from, int) { return from == 1 ? 0.85 : 1; }),
              ElementsAre("warn slow_path n1 n0 send"));
  downtrained = 1;
  EXPECT_THAT(judge(2, [](int, int) { return 0.5; }), ElementsAre("warn low_line_rate n1"));
}

TEST_F(LinksDiagnosis, TwoSlowHostsAreBothNamed) {
  EXPECT_THAT(judge(4, [](int from, int to) { return from == 1 ? 0.5
                                                     : to == 3 ? 0.7
                                                               : 1; }),
              ElementsAre("fail slow_link n1 send", "fail slow_link n3 receive"));
}

TEST_F(LinksDiagnosis, OnePairOrOneOfTwoNodesNamesNoLink) {
  for (const int nodes : {2, 6})
    EXPECT_THAT(judge(nodes, [](int from, int to) { return from == 1 && to == 0 ? 0.5 : 1; }),
                testing::Contains("warn slow_path n1 n0 send"));
  EXPECT_EQ(found.findings.size(), 1);
}

TEST_F(LinksDiagnosis, NarrowUplinksBlameNoHost) {
  EXPECT_THAT(judge(8, [](int from, int to) { return from / 4 == to / 4 ? 1 : 0.72; }),
              ElementsAre("warn uneven_fabric"));
}

TEST_F(LinksDiagnosis, ALossThatAllShareIsAWarningAgainstTheHardware) {
  EXPECT_THAT(judge(4, [](int, int) { return 0.5; }), ElementsAre("warn below_line_rate"));
}

TEST_F(LinksDiagnosis, BytesThatTookAnotherWayAreNotJudged) {
  elsewhere = 2;
  EXPECT_THAT(judge(5, [](int from, int) { return from == 2 ? 0.4 : 1; }), ElementsAre("warn not_tested"));
  EXPECT_THAT(found.findings[0].text, HasSubstr("counters on n2"));
  EXPECT_THAT(found.headline, HasSubstr("not all was tested"));
}

TEST_F(LinksDiagnosis, CountersAreEvidenceOrAFindingOfTheirOwn) {
  rises = {{.host = "n1", .nic = "mlx5_0:1", .counter = "symbol_error", .increase = 40},
           {.host = "n1", .nic = "mlx5_0:1", .counter = "symbol_error", .increase = 2},
           {.host = "n2", .nic = "mlx5_0:1", .counter = "port_rcv_errors", .increase = 1},
           {.host = "n3", .nic = "mlx5_0:1", .counter = "link_downed", .increase = 1}};
  EXPECT_THAT(judge(4, [](int from, int) { return from == 1 ? 0.5 : 1; }),
              ElementsAre("fail slow_link n1 send", "fail link_flapped n3", "warn link_errors n2"));
  EXPECT_THAT(found.findings.at(0).text, HasSubstr("symbol_error by 42"));
}

/// Six nodes, of which n1 sends at `share` of the others' rate, and the others differ by `scatter`.
std::vector<record::Finding> faults_with(double share, double scatter, const Timing& how) {
  Fabric fabric({{"n0"}, {"n1"}, {"n2"}, {"n3"}, {"n4"}, {"n5"}}, {});
  for (const std::size_t from : {0U, 2U, 3U, 4U, 5U, 1U}) {
    for (std::size_t to = 0; to < 6; ++to) {
      if (from == to) continue;
      Timing timing = from == 1 ? how : Timing{.transfers = 5};
      timing.source = from;
      timing.target = to;
      timing.bytes_per_s = from == 1 ? share : 1 + scatter * static_cast<double>(std::min(from, to));
      fabric.add(timing);
    }
  }
  fabric.settle();
  std::vector<record::Finding> findings = locate_faults(fabric);
  std::erase_if(findings, [](const record::Finding& finding) {
    return finding.hosts != std::vector<std::string>{"n1"} || finding.direction == "receive";
  });
  return findings;
}

TEST(LinkFaults, OneTransferAtTheFullRateClearsASmallLossOnly) {
  EXPECT_THAT(faults_with(0.85, 0, {.transfers = 5, .peak_bytes_per_s = 1}), IsEmpty());
  EXPECT_EQ(faults_with(0.85, 0, {.transfers = 5, .peak_bytes_per_s = 0.9}).size(), 1);
  EXPECT_EQ(faults_with(0.5, 0, {.transfers = 5, .peak_bytes_per_s = 1}).size(), 1);
}

TEST(LinkFaults, ALossWithinTheScatterFailsOnlyAfterLongerRetests) {
  EXPECT_EQ(faults_with(1.1, 0.08, {.transfers = 5, .alone = true}).at(0).severity, record::Severity::warn);
  EXPECT_EQ(
      faults_with(1.1, 0.08, {.transfers = 5, .alone = true, .length = Timing::Length::longer}).at(0).severity,
      record::Severity::fail);
}

TEST(LinkFaults, AFindingHasItsPartScopeAndFigures) {
  const record::Finding link = faults_with(0.5, 0, {.transfers = 5}).at(0);
  EXPECT_EQ(link.part, record::Part::link);
  EXPECT_EQ(link.scope, record::Scope::host);
  EXPECT_THAT(
      link.figures,
      testing::IsSupersetOf({std::pair<const std::string, double>("of_typical_ratio", 0.5), {"partners", 5}}));
}

}  // namespace
}  // namespace stallmap::links

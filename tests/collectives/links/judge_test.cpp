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
      ports.push_back({0, host(from), "mlx5_0:1", 1, "ACTIVE", from == downtrained ? 25e9 : 50e9, from, -1});
      uses.push_back(
          {host(from), "mlx5_0:1", 1000, 1000, from == elsewhere ? 400 : 1010, 1010, "ACTIVE", "ACTIVE", 50e9});
      for (int to = 0; to < nodes; ++to) {
        const double seconds = (1 + 0.001 * ((from * 7 + to * 3) % 10)) / share(from, to) / 48;
        if (from != to)
          transfers.push_back({host(from), host(to), 0, retested, 1'000'000'000, 0.995 * seconds, seconds,
                               1.1 * seconds, 2e-6, 3e-6});
      }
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
  int downtrained = -1;
  int elsewhere = -1;  ///< the node whose bytes its port does not count
  std::vector<CounterRiseRow> rises;
  record::Diagnosis found;
};

TEST_F(LinksDiagnosis, ASoundRailHasNoFinding) {
  rises = {{"n1", "mlx5_0:1", 0, "n2", "port_xmit_wait", 90'000},
           {"n2", "mlx5_0:1", 0, "n1", "packet_seq_err", 4}};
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
  rises = {{"n1", "mlx5_0:1", 0, "n2", "symbol_error", 40},
           {"n1", "mlx5_0:1", 1, "n3", "symbol_error", 2},
           {"n2", "mlx5_0:1", 0, "n1", "port_rcv_errors", 1},
           {"n3", "mlx5_0:1", 0, "n0", "link_downed", 1}};
  EXPECT_THAT(judge(4, [](int from, int) { return from == 1 ? 0.5 : 1; }),
              ElementsAre("fail slow_link n1 send", "fail link_flapped n3", "warn link_errors n2"));
  EXPECT_THAT(found.headline, HasSubstr("symbol_error by 42"));
}

}  // namespace
}  // namespace stallmap::links

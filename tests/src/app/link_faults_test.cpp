#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "import/judge.hpp"
#include "import/rows.hpp"
#include "run/rows.hpp"
#include "run/run.hpp"
#include "support/judging.hpp"
#include "support/synthetic_run.hpp"
#include "validate/judge.hpp"
#include "validate/rows.hpp"

namespace stallmap::app {
namespace {

using Culprits = std::vector<std::string>;
using Share = std::function<double(int from, int to)>;

/// The same rates between all pairs of six nodes, stored as each command stores its own. A share of 0 is a dead
/// path.
class SameRates {
 public:
  static constexpr int kNodes = 6;
  static constexpr std::int64_t kBytes = 1'000'000;

  explicit SameRates(const Share& share) {
    for (int from = 0; from < kNodes; ++from) {
      for (int to = 0; to < kNodes; ++to) {
        if (from != to) add(from, to, (1 - 0.001 * ((from * 7 + to * 3) % 10)) * share(from, to));
      }
    }
  }

  [[nodiscard]] Culprits of_links() const {
    record::RunRecord record = with_rail("host_rail0");
    record.probe("host_rail0").tables["transfers"] = record::to_table(transfers_);
    return culprits(links::diagnose_links(record));
  }

  [[nodiscard]] Culprits of_import() const {
    std::vector<links::TransferRow> rows = transfers_;
    for (const links::DeadPathRow& path : dead_) rows.push_back({.source = path.source, .target = path.target});
    record::RunRecord record;
    record.settings["kind"] = "pairs";
    record.probe(import::kImportedProbe).tables["transfers"] = record::to_table(rows);
    return culprits(import::diagnose_import(record));
  }

  [[nodiscard]] Culprits of_validate() const {
    std::vector<validate::FlowRow> flows;
    for (const char* why : {"host", "path_alone", "path_alone", "path_alone", "path_alone"}) {
      for (const links::TransferRow& row : transfers_)
        flows.push_back({.round = std::ssize(flows),
                         .purpose = why,
                         .source = row.source,
                         .target = row.target,
                         .bytes = row.bytes,
                         .seconds = row.median_seconds});
    }
    record::RunRecord record = with_rail("flows_rail0");
    record.probe("flows_rail0").tables["flows"] = record::to_table(flows);
    return culprits(validate::diagnose_validate(record));
  }

  [[nodiscard]] Culprits of_run() const {
    test::SyntheticRun job;
    job.nodes.resize(kNodes);
    job.reduce = 0.030;
    record::RunRecord record = job.record();
    record.probe("links").status = record::probe_status::kPassed;
    record.probe("links").tables["pairs"] = record::to_table(exchanges_);
    return culprits(test::diagnose(run::feature(), record));
  }

 private:
  static std::string host(int node) { return fmt::format("n{}", node); }

  static Culprits culprits(const record::Diagnosis& diagnosis) {
    Culprits lines;
    for (const record::Finding& finding : diagnosis.findings) {
      if (finding.part == record::Part::link || finding.part == record::Part::path ||
          finding.kind == "uneven_fabric")
        lines.push_back(finding.kind + " " + base::join(finding.hosts, ","));
    }
    std::ranges::sort(lines);
    return lines;
  }

  void add(int from, int to, double share) {
    if (share == 0) {
      if (from < to) dead_.push_back({.source = host(from), .target = host(to)});
      return;
    }
    const double seconds = 0.002 / share;
    transfers_.push_back({.source = host(from),
                          .target = host(to),
                          .alone = 1,
                          .bytes = kBytes,
                          .least_seconds = seconds,
                          .median_seconds = seconds});
    exchanges_.push_back({.rank = from, .partner = to, .bytes = kBytes, .seconds = seconds});
  }

  [[nodiscard]] record::RunRecord with_rail(const char* probe) const {
    std::vector<record::NodeRow> nodes;
    std::vector<links::RailPortRow> ports;
    for (int node = 0; node < kNodes; ++node) {
      nodes.emplace_back().host = host(node);
      ports.push_back(
          {.host = host(node), .nic = "eth0", .state = "up", .host_rank = node, .partners_asked = kNodes - 1});
    }
    record::RunRecord record;
    record.nodes = record::to_table(nodes);
    record.probe("rails").tables["ports"] = record::to_table(ports);
    record.probe("rails").tables["dead_paths"] = record::to_table(dead_);
    record.probe(probe).tables["ports"] = record::to_table(
        std::vector<links::PortUseRow>{{.host = "n0", .counted_sent_bytes = 0, .counted_received_bytes = 0}});
    return record;
  }

  std::vector<links::TransferRow> transfers_;
  std::vector<run::LinkRow> exchanges_;
  std::vector<links::DeadPathRow> dead_;
};

/// `run` names slow links only.
void expect_culprits(const Share& share, Culprits expected) {
  const SameRates rates(share);
  EXPECT_EQ(rates.of_links(), expected);
  EXPECT_EQ(rates.of_import(), expected);
  EXPECT_EQ(rates.of_validate(), expected);
  std::erase_if(expected, [](const std::string& line) { return !line.starts_with("slow_link"); });
  EXPECT_EQ(rates.of_run(), expected);
}

TEST(SameCulprits, OnASoundRail) {
  expect_culprits([](int, int) { return 1; }, {});
}

TEST(SameCulprits, ForSlowLinks) {
  expect_culprits([](int from, int) { return from == 1 ? 0.5 : 1; }, {"slow_link n1"});
  expect_culprits([](int from, int to) { return from == 2 || to == 2 ? 0.3
                                                : to == 4            ? 0.7
                                                                     : 1; },
                  {"slow_link n2", "slow_link n4"});
}

TEST(SameCulprits, ForAPathThatIsSlowOneWayOrBoth) {
  expect_culprits([](int from, int to) { return from == 4 && to == 1 ? 0.5 : 1; }, {"slow_path n4,n1"});
  expect_culprits([](int from, int to) { return from * to == 4 ? 0.5 : 1; }, {"slow_path n1,n4"});
}

TEST(SameCulprits, BehindNarrowUplinks) {
  expect_culprits([](int from, int to) { return from / 3 == to / 3 ? 1 : 0.5; }, {"uneven_fabric "});
}

TEST(SameCulprits, ForDeadPathsBesideASlowLink) {
  expect_culprits(
      [](int from, int to) { return from == 5 || to == 5 || from * to == 2 ? 0
                                    : from == 3                            ? 0.5
                                                                           : 1; },
      {"slow_link n3", "unreachable n1,n2", "unreachable n5"});
}

/// Each finding for a table of flows between numbered nodes, as "KIND SCOPE HOSTS DIRECTION".
Culprits imported(const std::vector<std::pair<int, int>>& flows, const std::function<bool(int, int)>& is_dead) {
  std::vector<links::TransferRow> rows;
  rows.reserve(flows.size());
  for (const auto& [from, to] : flows)
    rows.push_back({.source = std::to_string(from),
                    .target = std::to_string(to),
                    .alone = 1,
                    .bytes = is_dead(from, to) ? 0 : 1000,
                    .least_seconds = 1,
                    .median_seconds = 1});
  record::RunRecord record;
  record.settings["kind"] = "pairs";
  record.probe(import::kImportedProbe).tables["transfers"] = record::to_table(rows);
  Culprits lines;
  for (const record::Finding& finding : import::diagnose_import(record).findings)
    lines.push_back(fmt::format("{} {} {} {}", finding.kind, name_of(finding.scope),
                                base::join(finding.hosts, ","), finding.direction));
  return lines;
}

TEST(ImportedZeros, NameAHostThatIsDeadInOneDirection) {
  std::vector<std::pair<int, int>> flows;
  for (int pair = 0; pair < 16; ++pair) {
    if (pair / 4 != pair % 4) flows.emplace_back(pair / 4, pair % 4);
  }
  EXPECT_EQ(imported(flows, [](int from, int) { return from == 2; }), Culprits{"unreachable host 2 send"});
  EXPECT_EQ(imported(flows, [](int, int to) { return to == 2; }), Culprits{"unreachable host 2 receive"});
  EXPECT_EQ(imported(flows, [](int from, int to) { return from == 2 || to == 2; }),
            Culprits{"unreachable host 2 "});
  EXPECT_EQ(imported(flows, [](int from, int to) { return from == 2 && to == 3; }),
            Culprits{"unreachable pair 2,3 "});
}

TEST(ImportedZeros, BlameNeitherEndOfAPairWithNoOtherPartners) {
  EXPECT_EQ(imported({{0, 1}, {2, 3}, {4, 5}}, [](int from, int) { return from == 2; }),
            Culprits{"unreachable pair 2,3 "});
}

}  // namespace
}  // namespace stallmap::app

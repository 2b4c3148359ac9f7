#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "compare/judge.hpp"
#include "record/inventory_rows.hpp"
#include "site/rows.hpp"
#include "support/judging.hpp"
#include "validate/judge.hpp"
#include "validate/judge/signoff.hpp"
#include "validate/rows.hpp"

namespace stallmap::validate {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

std::vector<std::string> told(const std::vector<record::Finding>& findings) {
  std::vector<std::string> lines;
  for (const record::Finding& finding : findings) {
    if (finding.severity != record::Severity::info)
      lines.push_back(
          fmt::format("{} {} {}", name_of(finding.severity), finding.kind, base::join(finding.hosts, ",")));
  }
  return lines;
}

/// Eight nodes on two leaves, with two rails. The last is of another model.
class SignoffTest : public testing::Test {
 protected:
  SignoffTest() {
    for (int node = 0; node < 8; ++node) {
      const std::string host = fmt::format("n{}", node);
      record::NodeRow& own = nodes.emplace_back();
      own.host = ranks.emplace_back().host = host;
      own.cpus = 64;
      own.cpu_model = node == 7 ? "old" : "new";
      ranks.back().rank = node;
      cpus.push_back({.rank = node, .threads = 1, .work_per_cpu_s = node == 7 ? 50.0 : 100.0});
      leaves.push_back({.host = host, .leaf = fmt::format("rack{}", node / 4)});
      facts.insert(facts.end(), {{.host = host, .name = "mtu mlx5_0", .value = "4092"},
                                 {.host = host, .name = "pcie mlx5_0", .value = "32 GT/s x16"},
                                 {.host = host, .name = "pcie_most mlx5_0", .value = "32 GT/s x16"},
                                 {.host = host, .name = "gpus", .value = node == 7 ? "4" : "8"}});
      for (int rail = 0; rail < 2; ++rail)
        cables.push_back({.host = host,
                          .nic = fmt::format("mlx5_{}:1", rail),
                          .leaf = "sw",
                          .leaf_guid = fmt::format("{}{}", node / 4, rail),
                          .leaf_port = node,
                          .link = "4xNDR"});
    }
  }
  /// Each of the first three nodes sends to the next one, once at each of a rail's rates.
  void add_rails(record::RunRecord& record) const {
    std::vector<links::RailPortRow> ports;
    for (const std::vector<double>& rates : rail_rates) {
      const std::int64_t rail = std::ssize(ports) / 3;
      std::vector<FlowRow> flows;
      for (int node = 0; node < 3; ++node) {
        links::RailPortRow& port = ports.emplace_back();
        std::tie(port.rail, port.host, port.nic, port.state, port.host_rank) =
            std::tuple(rail, fmt::format("n{}", node), fmt::format("eth{}", rail), "up", node);
        for (const double rate : rates) {
          flows.push_back({.round = std::ssize(flows),
                           .purpose = purpose::kHost,
                           .source = port.host,
                           .target = fmt::format("n{}", (node + 1) % 3),
                           .bytes = 1000,
                           .seconds = 1000 / rate});
        }
      }
      record.probe(flow_probe(rail, links::link_word::kHost)).tables["flows"] = record::to_table(flows);
      record.probe("rails").tables["ports"] = record::to_table(ports);
    }
  }

  std::vector<std::string> outcome() {
    record::RunRecord record;
    record.status = record::run_status::kComplete;
    record.settings["waived"] = waived;
    record.nodes = record::to_table(nodes);
    record.ranks = record::to_table(ranks);
    record.probe("cpu").tables["ranks"] = record::to_table(cpus);
    record.probe("inventory").tables["facts"] = record::to_table(facts);
    record.probe("topology").tables["leaves"] = record::to_table(leaves);
    record.probe("cabling").tables["cables"] = record::to_table(cables);
    add_rails(record);
    const record::Diagnosis diagnosis = test::with_short_answer(diagnose_validate(record));
    exclude = record::from_table<SignoffRow>(diagnosis.tables.at("signoff")).at(0).exclude;
    return told(diagnosis.findings);
  }

  std::vector<record::NodeRow> nodes;
  std::vector<record::RankRow> ranks;
  std::vector<CpuRow> cpus;
  std::vector<site::LeafRow> leaves;
  std::vector<record::FactRow> facts;
  std::vector<site::CableRow> cables;
  std::vector<std::vector<double>> rail_rates;
  std::string waived = "gpu,link";
  std::string exclude;
};

TEST_F(SignoffTest, HardwareThatWasNotTestedIsNoPassUnlessAllOfItIsWaived) {
  for (const char* part : {"", "gpu", "link"}) {
    waived = part;
    EXPECT_THAT(outcome(), ElementsAre("fail incomplete ")) << part;
    EXPECT_EQ(exclude, "");
  }
}

TEST_F(SignoffTest, SlurmsBlocksSayNothingOfWhereACableBelongs) {
  for (std::size_t node = 0; node < nodes.size(); ++node)
    nodes[node].switch_path = fmt::format("{}.n{}", node < 3 || node == 4 ? "a" : "b", node);
  leaves.clear();
  for (record::NodeRow& node : nodes) node.switch_pattern = "block.node";
  EXPECT_THAT(outcome(), IsEmpty());
  for (record::NodeRow& node : nodes) node.switch_pattern = "switch.node";
  EXPECT_THAT(outcome(), testing::Contains("fail miscabled n4"));
}

TEST_F(SignoffTest, ARailFailsOnlyIfItWasNeverFast) {
  rail_rates = {{100, 100}, {70, 70}};
  EXPECT_THAT(outcome(), ElementsAre("fail slow_rail "));
  rail_rates = {{100, 100}, {70, 95}};
  EXPECT_THAT(outcome(), ElementsAre("warn slow_rail "));
}

TEST_F(SignoffTest, AnotherModelIsNoFault) {
  EXPECT_THAT(outcome(), IsEmpty());
}

TEST_F(SignoffTest, LessThanLikeNodesFailsAndAnotherSettingWarns) {
  facts[0].value = "1500";
  facts[4 + 1].value = "32 GT/s x8";
  facts[8 + 3].value = "7";
  cpus[3].work_per_cpu_s = 60;
  EXPECT_THAT(outcome(),
              UnorderedElementsAre("warn odd_setting n0", "fail narrow_pcie n1", "warn below_pcie_maximum n1",
                                   "fail missing_hardware n2", "fail slow_cpu n3"));
  EXPECT_EQ(exclude, "n[1-3]");
}

TEST_F(SignoffTest, AShortfallThatAllShareIsAWarning) {
  for (std::size_t at = 1; at < facts.size(); at += 4) facts[at].value = "16 GT/s x16";
  EXPECT_THAT(outcome(), ElementsAre("warn below_pcie_maximum "));
}

TEST_F(SignoffTest, TheDumpShowsTheWrongLeafAndTheWrongRail) {
  cables[2].leaf_guid = "10";
  std::swap(cables[10].leaf_guid, cables[11].leaf_guid);
  EXPECT_THAT(outcome(), UnorderedElementsAre("fail miscabled n1", "fail miscabled n5", "fail miscabled n5"));
}

TEST(Signoff, TheScopeAndNoSentenceSaysWhoIsDrained) {
  record::RunRecord record;
  Signoff signoff(record);
  for (const auto& [hosts, scope] : {std::pair(std::vector<std::string>{"a1", "a2"}, record::Scope::pair),
                                     {{"b1", "b2"}, record::Scope::device}})
    signoff.add("link", {.kind = "unreachable",
                         .severity = record::Severity::fail,
                         .text = "They do not hear each other.",
                         .hosts = hosts,
                         .scope = scope});
  signoff.conclude();
  EXPECT_EQ(signoff.totals.exclude, "a1,b[1-2]");
  EXPECT_THAT(
      record::rows_of<health::ActionRow>(signoff.diagnosis, "actions"),
      ElementsAre(testing::Field(&health::ActionRow::command, testing::HasSubstr("NodeName='b[1-2]' "))));
}

compare::Comparable run_with(const std::vector<double>& links) {
  compare::Comparable run;
  for (const double rate : links)
    run.metrics.push_back({.kind = "link",
                           .host = fmt::format("n{}", run.metrics.size()),
                           .device = "nic",
                           .name = "send",
                           .value = rate});
  return run;
}

std::vector<std::string> compared(const std::vector<std::vector<double>>& earlier,
                                  const std::vector<double>& now) {
  compare::Comparable old;
  for (const auto& run : earlier) old.append(run_with(run));
  record::Diagnosis diagnosis;
  compare::compare_rates(old, run_with(now), {}, diagnosis);
  return told(diagnosis.findings);
}

TEST(Compare, TellsOneHostFromTheFleetAndBothFromNoise) {
  EXPECT_THAT(compared({{100, 100, 100}}, {94, 120, 100}), IsEmpty());
  EXPECT_THAT(compared({{100, 100, 100}}, {100, 85, 100}), ElementsAre("fail rate_fell n1"));
  EXPECT_THAT(compared({{100, 100, 100}}, {85, 85, 86}), ElementsAre("fail fleet_fell "));
  EXPECT_THAT(compared({{100}, {110}, {92}, {104}, {96}}, {85}), IsEmpty()) << "its runs scatter that much";
  EXPECT_THAT(compared({{100}, {98.5}, {97}, {95.5}, {94}, {92.5}}, {91}), ElementsAre("warn drift n0"));
  EXPECT_THAT(compared({{}}, {100}), ElementsAre("warn not_comparable "));
}

TEST(Compare, ARailThatFellOnEveryNodeBlamesNone) {
  const auto run = [](double second_rail) {
    compare::Comparable both = run_with({100, 100, 100, 100});
    for (record::MetricRow row : run_with({100, 100, 100, 100}).metrics) {
      std::tie(row.device, row.value) = std::pair("other", second_rail);
      both.metrics.push_back(row);
    }
    return both;
  };
  record::Diagnosis diagnosis;
  compare::compare_rates(run(100), run(50), {}, diagnosis);
  ASSERT_THAT(told(diagnosis.findings), ElementsAre("fail fleet_fell "));
  EXPECT_EQ(diagnosis.findings[0].device, "other");
}

TEST(Compare, AFallenLinkHidesNoUplink) {
  const auto run = [](double link, double uplink) {
    compare::Comparable all = run_with({link, 100, 100, 100});
    all.metrics.push_back({.kind = "uplink", .device = "leaf0", .name = "send", .value = uplink});
    return all;
  };
  record::Diagnosis diagnosis;
  compare::compare_rates(run(100, 100), run(80, 29), {}, diagnosis);
  ASSERT_THAT(told(diagnosis.findings), ElementsAre("fail rate_fell n0", "fail rate_fell "));
  EXPECT_EQ(diagnosis.findings[1].switch_name, "leaf0");
}

TEST(Compare, NamesWhatWasSwappedMovedOrChanged) {
  const compare::Comparable old{{},
                                {{.host = "a", .name = "node", .value = ""},
                                 {.host = "b", .name = "node", .value = ""},
                                 {.host = "a", .name = "gpu 1b", .value = "GPU-1"},
                                 {.host = "a", .name = "nic x", .value = "11"},
                                 {.host = "a", .name = "kernel", .value = "6.1"},
                                 {.host = "a", .name = "cable x", .value = "g1 s port 1"},
                                 {.host = "a", .name = "cable y", .value = "g2 s port 2"},
                                 {.host = "a", .name = "cable z", .value = "g3 t port 1"},
                                 {.host = "a", .name = "leaf", .value = "s1"}}};
  const compare::Comparable now{{},
                                {{.host = "a", .name = "node", .value = ""},
                                 {.host = "c", .name = "node", .value = ""},
                                 {.host = "a", .name = "gpu 1b", .value = "GPU-2"},
                                 {.host = "a", .name = "nic x", .value = "22"},
                                 {.host = "a", .name = "kernel", .value = "6.8"},
                                 {.host = "a", .name = "cable x", .value = "g2 s port 1"},
                                 {.host = "a", .name = "cable y", .value = "g2 s port 2"},
                                 {.host = "a", .name = "cable z", .value = "g4 t port 1"},
                                 {.host = "a", .name = "leaf", .value = "s2"},
                                 {.host = "", .name = "NCCL_ALGO", .value = "Tree"}}};
  std::vector<record::Finding> findings;
  compare::compare_facts(old, now, findings);
  EXPECT_THAT(told(findings),
              UnorderedElementsAre("warn nodes_missing b", "warn gpu_swapped a", "warn nic_swapped a",
                                   "warn setting_changed a", "fail miscabled a", "warn switch_changed a",
                                   "warn switch_changed a", "warn setting_changed "));
}

TEST(Compare, CollectivesOnOtherGpusAreNotCompared) {
  const auto on = [](const char* model, double rate) {
    return compare::Comparable{
        {{.kind = "collective", .name = "all_reduce on 8 ranks", .bytes = 1 << 30, .value = rate}},
        {{.host = "a", .name = "gpu_model", .value = model}}};
  };
  for (const auto& [model, expected] :
       {std::pair("NVIDIA H100", "warn not_comparable "), {"NVIDIA A100", "fail rate_fell "}}) {
    record::Diagnosis diagnosis;
    compare::compare_rates(on(model, 400), on("A100", 100), {}, diagnosis);
    EXPECT_THAT(told(diagnosis.findings), ElementsAre(expected));
  }
}

}  // namespace

}  // namespace stallmap::validate

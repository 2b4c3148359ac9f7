#include "site/judge.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/text.hpp"
#include "record/inventory_rows.hpp"
#include "record/record.hpp"
#include "site/rows.hpp"

namespace stallmap::site {

record::Diagnosis diagnose_topology(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  const TopologyRow totals = record::stored_rows<TopologyRow>(record, kTopologyProbe, "totals").at(0);
  diagnosis.headline = fmt::format(
      "This topology has {} {}{}.", base::counted(totals.nodes, "node"),
      totals.kind == "block" ? "in " + base::counted(totals.leaves, "block")
                             : "on " + base::counted(totals.leaves, "leaf switch", "leaf switches"),
      totals.upper_switches > 0
          ? fmt::format(", with {} above them ({} at the top)",
                        base::counted(totals.upper_switches, "more switch", "more switches"), totals.roots)
          : "");
  diagnosis.next_step = "If that matches the cabling, give the file to stallmap validate --topology.";
  diagnosis.tables = {{"topology", record::to_table(std::vector{totals})},
                      {"switches", record.find_probe(kTopologyProbe)->table("switches")}};
  diagnosis.single_rows = {"topology"};
  return diagnosis;
}

std::map<std::string, std::string> leaves_of(const record::RunRecord& record) {
  std::map<std::string, std::string> listed;
  for (const LeafRow& row : record::stored_rows<LeafRow>(record, kTopologyProbe, "leaves"))
    listed[row.host] = row.leaf;
  std::map<std::string, std::string> leaves;
  for (const record::NodeRow& node : record::from_table<record::NodeRow>(record.nodes)) {
    // The path is "root.leaf.node". Names can have dots, so only where the leaves then stay apart is the last
    // part enough.
    if (const std::size_t end = node.switch_path.rfind("." + node.host);
        listed.empty() && end != std::string::npos)
      leaves[node.host] = node.switch_path.substr(0, end);
    if (listed.contains(node.host)) leaves[node.host] = listed[node.host];
  }
  std::map<std::string, std::string> paths;
  const auto last_part = [](const std::string& path) { return path.substr(path.rfind('.') + 1); };
  bool distinct = listed.empty();
  for (const auto& entry : leaves)
    distinct =
        distinct && paths.try_emplace(last_part(entry.second), entry.second).first->second == entry.second;
  for (auto& entry : leaves) entry.second = distinct ? last_part(entry.second) : entry.second;
  return leaves;
}

std::map<std::string, std::string> leaf_switches_of(const record::RunRecord& record) {
  const auto totals = record::stored_rows<TopologyRow>(record, kTopologyProbe, "totals");
  const auto nodes = record::from_table<record::NodeRow>(record.nodes);
  const bool switches =
      !totals.empty() ? totals[0].kind != "block" : std::ranges::all_of(nodes, [](const record::NodeRow& node) {
        return node.switch_pattern.empty() || node.switch_pattern == "node" ||
               node.switch_pattern.ends_with("switch.node");
      });
  return switches ? leaves_of(record) : std::map<std::string, std::string>{};
}

}  // namespace stallmap::site

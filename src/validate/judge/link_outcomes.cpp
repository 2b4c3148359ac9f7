#include "validate/judge/link_outcomes.hpp"

#include <algorithm>

#include "base/statistics.hpp"
#include "record/inventory_rows.hpp"
#include "record/outliers.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {
namespace {

constexpr std::array kWays{"send", "receive"};

constexpr const char* kNoFlow = "no transfer was timed";
constexpr const char* kTooFew = "judging a link needs three nodes of one model";

std::string why_uplink_is_untested(const Fabric& fabric, std::size_t leaf) {
  const auto& [sends, receives] = fabric.uplinks[leaf];
  if (fabric.nodes[fabric.leaves[leaf][0]].leaf.empty())
    return "the topology is unknown; give it with --topology FILE";
  if (fabric.leaves.size() == 1) return "all the job's nodes are on one leaf switch";
  if (sends.best == 0 || receives.best == 0) return kNoFlow;
  if (sends.flows < threshold::kLeastUplinkFlows)
    return "one transfer at a time cannot fill the uplink, so its limit was not seen";
  return sends.narrow() && fabric.leaves.size() < threshold::kLeastLikeParts
             ? "judging a narrow uplink needs nodes on three leaf switches"
             : "";
}

const char* part_for(const std::string& memory) {
  return memory == links::link_word::kGpuDirect ? "gpudirect" : "link";
}

/// Empty if it can be judged.
std::string why_link_is_untested(const Fabric& fabric, std::size_t node) {
  if (fabric.sides[node][kSends].flows == 0 || fabric.sides[node][kReceives].flows == 0) return kNoFlow;
  int like = 0;
  for (std::size_t other = 0; other < fabric.nodes.size() && like < threshold::kLeastLikeParts; ++other)
    like += fabric.alike(node, other) ? 1 : 0;
  if (like < threshold::kLeastLikeParts) return kTooFew;
  for (const std::size_t way : {kSends, kReceives}) {
    if (fabric.ratio(node, way) >= 1 - fabric.rules.fail_loss) continue;
    if (!fabric.at_own_limit(node, way))
      return "it is slow, but so is every partner or uplink that could show why";
    if (fabric.sides[node].at(way).alone < kRetests)
      return "it looks slow, and --time left no room to retest it";
  }
  return "";
}

}  // namespace

void LinkOutcomes::add_no_rails(const std::string& why) {
  // A lone node without RDMA, such as a laptop, has no link to sign off.
  const bool needed = signoff_->models.size() > 1 || record::number_of(record_->settings, "rdma_rails") == 1;
  for (const auto& entry : signoff_->models) signoff_->note("link", entry.first, "", why, needed);
}

void LinkOutcomes::add_unused_rdma() {
  if (signoff_->models.size() < 2 || record::number_of(record_->settings, "rdma_rails") != 0 ||
      !record::text_of(record_->settings, "nics").empty())
    return;
  for (const record::PortRow& port : record::from_table<record::PortRow>(record_->ports)) {
    if (is_rdma(port))
      signoff_->miss("link", port.host, name_of(port),
                     is_up(port) ? "no other node has an RDMA port" : "the port is down");
  }
}

void LinkOutcomes::note_as_untested(const std::vector<links::RailPortRow>& ports, const std::string& memory) {
  if (memory != links::link_word::kGpuDirect) pairs_ += static_cast<double>(ports.size() * (ports.size() - 1));
  const record::ProbeRecord* skipped = record_->find_probe(links::link_probe(memory, ports[0].rail));
  const auto problems = links::problems_on(*record_, ports[0].rail, memory);
  const bool any_dead = links::rows_by_rail<links::DeadPathRow>(*record_, "dead_paths").contains(ports[0].rail);
  // A node of another model may lack a card by design, and plain ports differ even among like nodes.
  std::set<std::string> equipped;
  for (const links::RailPortRow& port : ports) {
    if (port.state != "absent" && port.rdma == 1) equipped.insert(signoff_->models[port.host]);
  }
  for (const links::RailPortRow& port : ports) {
    const bool up = record::is_up(port.state);
    if (!up && memory == links::link_word::kGpuDirect) continue;
    const auto why = [&]() -> std::string {
      if (!up) return port.state == "absent" ? "the node lacks the port" : "the port is down";
      if (problems.contains(port.host)) return problems.at(port.host);
      if (skipped != nullptr) return skipped->reason;
      if (port.driver(memory) < 0)
        return "no rank has the GPU that is nearest to it, so start a rank for each GPU";
      return any_dead ? "no other node answered on it" : signoff_->why_missing(flow_probe(port.rail, memory));
    };
    signoff_->note(part_for(memory), port.host, port.nic, why(),
                   port.state != "absent" || equipped.contains(signoff_->models[port.host]));
  }
}

/// With too few like nodes, an RDMA port still needs some standard: a baseline, or its stated rate.
bool LinkOutcomes::has_a_standard(const Fabric& fabric, std::size_t node,
                                  const links::RailPortRow& port) const {
  const auto in_baseline = [&] {
    return std::ranges::any_of(
        record::stored_rows<record::MetricRow>(*record_, compare::kBaselineProbe, "metrics"),
        [&](const record::MetricRow& row) {
          return row.kind == "link" && row.host == port.host && row.device == port.nic;
        });
  };
  return port.rdma != 1 || in_baseline() ||
         std::min(fabric.sides[node][kSends].best, fabric.sides[node][kReceives].best) >=
             links::link_threshold::kOfLineRate * port.line_bytes_per_s;
}

void LinkOutcomes::describe(const Fabric& fabric, const std::vector<links::RailPortRow>& ports,
                            const std::string& memory, const std::string& path) {
  const std::int64_t rail = ports[0].rail;
  std::vector<double> rates;
  std::vector<double> peaks;
  std::vector<double> latencies;
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    const FabricNode& own = fabric.nodes[node];
    const std::string why = why_link_is_untested(fabric, node);
    const bool excused = why == kTooFew && has_a_standard(fabric, node, ports[node]);
    signoff_->note(part_for(memory), own.host, own.nic, why, !excused);
    if (!fabric.delays[node].partners.empty()) latencies.push_back(fabric.delays[node].least);
    for (std::size_t way = 0; way < 2 && fabric.sides[node].at(way).flows > 0; ++way) {
      // One that looked slow and was not retested has no rate to be compared with another run's.
      if (fabric.suspect(node, way) && fabric.sides[node].at(way).alone < kRetests) continue;
      links_.push_back(links::link_rate(fabric, node, way, rail));
      links_.back().memory = memory;
      rates.push_back(links_.back().bytes_per_s);
      peaks.push_back(fabric.sides[node].at(way).top[0]);
    }
  }
  rates_.push_back(
      {.nic = links::usual_name(ports),
       .memory = fabric.memory.empty() && record::number_of(record_->settings, "links_from_gpus") == 1
                     ? memory
                     : fabric.memory,
       .bytes_per_s = record::typical_of(record::Measure::rate, rates),
       .line_bytes_per_s = ports.back().line_bytes_per_s,
       .rdma = ports[0].rdma == 1,
       .peak_bytes_per_s = record::typical_of(record::Measure::rate, peaks)});
  rail_rows_.push_back({.memory = memory,
                        .rail = rail,
                        .nic = rates_.back().nic,
                        .path = path,
                        .status = rates.empty() ? "not_tested" : "tested",
                        .pairs = std::ssize(fabric.pairs()),
                        .coverage = static_cast<double>(fabric.pairs().size()) /
                                    static_cast<double>(ports.size() * (ports.size() - 1)),
                        .bytes_per_s = base::low_median(rates),
                        .least_bytes_per_s = base::percentile(rates, 0),
                        .host_bytes_per_s = rates_.back().bytes_per_s,
                        .line_bytes_per_s = rates_.back().line_bytes_per_s,
                        .latency_seconds = base::low_median(latencies)});
  if (memory != links::link_word::kGpuDirect) describe_switches(fabric, rail);
}

void LinkOutcomes::describe_switches(const Fabric& fabric, std::int64_t rail) {
  timed_ += static_cast<double>(fabric.pairs().size());
  for (const auto& [key, pair] : std::map(fabric.pairs().begin(), fabric.pairs().end()))
    timed_pairs_.push_back({.source = fabric.nodes[key / fabric.nodes.size()].host,
                            .target = fabric.nodes[key % fabric.nodes.size()].host,
                            .rail = rail,
                            .bytes_per_s = pair.best});
  for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
    const std::size_t leaf = fabric.leaf_of[node];
    if (fabric.memberships[node].cleared() && fabric.loaders_needed(leaf) + 2 <= fabric.leaves[leaf].size())
      signoff_->note("cabling", fabric.nodes[node].host, "");
  }
  for (std::size_t leaf = 0; leaf < fabric.leaves.size(); ++leaf) describe_leaf(fabric, leaf, rail);
}

void LinkOutcomes::describe_leaf(const Fabric& fabric, std::size_t leaf, std::int64_t rail) {
  const std::string& name = fabric.nodes[fabric.leaves[leaf][0]].leaf;
  const std::string why = why_uplink_is_untested(fabric, leaf);
  signoff_->note("uplink", "", name.empty() ? "" : name + " " + fabric.usual_nic(), why, why == kNoFlow);
  for (const std::size_t way : {kSends, kReceives}) {
    const Fabric::Uplink& uplink = fabric.uplinks[leaf].at(way);
    if (uplink.best > 0)
      uplinks_.push_back({.leaf = name,
                          .rail = rail,
                          .direction = kWays.at(way),
                          .bytes_per_s = uplink.best,
                          .demand_bytes_per_s = uplink.demand,
                          .flows = static_cast<std::int64_t>(uplink.flows),
                          .held_back = fabric.uplink_held_back(leaf, way) ? 1 : 0});
  }
}

void LinkOutcomes::store() {
  if (pairs_ > 0) signoff_->totals.pair_coverage = timed_ / pairs_;
  signoff_->diagnosis.tables["rails"] = record::to_table(rail_rows_);
  signoff_->diagnosis.tables["links"] = record::to_table(links_);
  signoff_->diagnosis.tables["uplinks"] = record::to_table(uplinks_);
  signoff_->diagnosis.details["pairs"] = record::to_table(timed_pairs_);
}

}  // namespace stallmap::validate

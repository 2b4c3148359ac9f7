#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "record/inventory_rows.hpp"
#include "record/outliers.hpp"
#include "record/record.hpp"
#include "validate/judge/flows.hpp"
#include "validate/judge/signoff.hpp"
#include "validate/judge/thresholds.hpp"
#include "validate/rows.hpp"

namespace stallmap::validate {
namespace {

using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;

constexpr std::array kWays{"send", "receive"};

std::string why_uplink_is_untested(const Fabric& fabric, std::size_t leaf) {
  const auto& [sends, receives] = fabric.uplinks[leaf];
  if (fabric.nodes[fabric.leaves[leaf][0]].leaf.empty()) return "the topology is unknown";
  if (fabric.leaves.size() == 1) return "the job is on one leaf";
  if (sends.best == 0 || receives.best == 0) return "no flow was timed";
  if (sends.flows < threshold::kLeastUplinkFlows) return "one flow at a time cannot fill it";
  return sends.narrow() && fabric.leaves.size() < threshold::kLeastLikeParts
             ? "it takes three leaves to judge a narrow uplink"
             : "";
}

/// Empty if it can be judged.
std::string why_link_is_untested(const Fabric& fabric, std::size_t node) {
  if (fabric.sides[node][kSends].flows == 0 || fabric.sides[node][kReceives].flows == 0)
    return "no flow was timed";
  int like = 0;
  for (std::size_t other = 0; other < fabric.nodes.size() && like < threshold::kLeastLikeParts; ++other)
    like += fabric.alike(node, other) ? 1 : 0;
  if (like < threshold::kLeastLikeParts) return "it takes three nodes of one model to judge a link";
  for (const std::size_t way : {kSends, kReceives}) {
    if (fabric.ratio(node, way) >= 1 - fabric.rules.fail_loss) continue;
    if (!fabric.at_own_limit(node, way))
      return "it is slow, but so is every partner or uplink that could show why";
    if (fabric.sides[node].at(way).alone < kRetests)
      return "it looks slow, and --time left no room to retest it";
  }
  return "";
}

class FabricCheck {
 public:
  explicit FabricCheck(Signoff& signoff) : signoff_(&signoff), record_(signoff.record) {}

  void run() {
    const auto rails = links::rows_by_rail<links::RailPortRow>(*record_, "ports");
    const record::ProbeRecord* reach = record_->find_probe(validate_probe::kReach);
    const std::string no_links = reach != nullptr ? record::text_of(reach->parameters, "no_links") : "";
    for (const auto& entry : signoff_->models) {
      if (rails.empty())
        signoff_->note("link", entry.first, "", no_links.empty() ? signoff_->why_missing("") : no_links);
      signoff_->note("cabling", entry.first, "",
                     "it takes --cabling, or a topology whose uplinks the job can fill");
    }
    for (const auto& [rail, ports] : rails) add_rail(rail, ports);
    merge_whole_nodes();
    links::add_slow_rails(rails_, link_rules(signoff_->losses), findings_);
    links::add_link_health(*record_, findings_);
    add_silent_pairs();
    // A link that flaps is slow for that reason.
    for (Finding& finding : findings_) {
      const auto same_port = [&](const Finding& other) {
        return other.kind == "link_flapped" && other.hosts == finding.hosts && other.device == finding.device;
      };
      if (finding.kind == "slow_link" && std::ranges::any_of(findings_, same_port))
        finding.severity = Severity::info;
    }
    for (const Finding& finding : findings_) {
      if (finding.kind == "uneven_fabric")
        signoff_->note("path", "", finding.device, "many are slow, and the topology is unknown");
    }
    for (const Finding& finding : findings_)
      signoff_->add(finding.kind == "uneven_fabric" ? "path"
                    : finding.kind == "miscabled"   ? "cabling"
                    : finding.kind == "slow_uplink" ? "uplink"
                                                    : "link",
                    finding);
    if (pairs_ > 0) signoff_->totals.pair_coverage = timed_ / pairs_;
    if (reach != nullptr && signoff_->models.size() > 1)
      signoff_->totals.reach_coverage = record::number_of(reach->parameters, "coverage");
    signoff_->diagnosis.tables["links"] = record::to_table(links_);
    signoff_->diagnosis.tables["uplinks"] = record::to_table(uplinks_);
    signoff_->diagnosis.details["pairs"] = record::to_table(timed_pairs_);
  }

 private:
  void add_rail(std::int64_t rail, std::vector<links::RailPortRow> ports) {
    const std::string probe = flow_probe(rail);
    const record::ProbeRecord* skipped = record_->find_probe(links::link_probe(links::link_word::kHost, rail));
    for (const links::RailPortRow& port : ports)
      signoff_->note("link", port.host, port.nic,
                     !record::is_up(port.state) ? "the port is down"
                     : skipped != nullptr       ? skipped->reason
                                                : signoff_->why_missing(probe));
    pairs_ += static_cast<double>(ports.size() * (ports.size() - 1));
    const std::vector<FlowRow> flows = record::stored_rows<FlowRow>(*record_, probe, "flows");
    if (flows.empty()) return;
    if (const std::vector<std::string> hosts = links::unconfirmed_hosts(*record_->find_probe(probe));
        !hosts.empty()) {
      const std::string why = fmt::format(
          "the port's counters on {} do not show the flows, so those took another way", base::host_list(hosts));
      for (const links::RailPortRow& port : ports) signoff_->note("link", port.host, port.nic, why);
      findings_.push_back({.kind = "not_tested",
                           .severity = Severity::warn,
                           .text = fmt::format("{} was not tested: {}.", ports[0].nic, why),
                           .device = ports[0].nic,
                           .part = Part::measurement,
                           .scope = Scope::rail});
      return;
    }
    std::ranges::sort(ports, {}, &links::RailPortRow::host_rank);
    const std::vector<FabricNode> nodes = fabric_nodes(*record_, ports);
    for (auto begin = flows.begin(); begin != flows.end();) {
      const std::int64_t cycle = begin->cycle;
      Fabric fabric(nodes, link_rules(signoff_->losses));
      while (begin != flows.end() && begin->cycle == cycle) {
        const auto end = std::find_if(begin, flows.end(), [&](const FlowRow& row) {
          return row.round != begin->round || row.cycle != cycle;
        });
        add_flows(fabric, {std::exchange(begin, end), end});
      }
      fabric.settle();
      add_cycle(fabric, cycle, begin == flows.end());
      if (begin == flows.end()) describe(fabric, rail, ports.back().line_bytes_per_s);
    }
  }

  /// A fault is told once, from the first cycle that had it.
  void add_cycle(const Fabric& fabric, std::int64_t cycle, bool last) {
    const std::size_t earlier = findings_.size();
    for (Finding& finding : links::locate_faults(fabric)) {
      const auto same = [&](const Finding& other) {
        return std::tie(other.kind, other.hosts, other.device, other.switch_name) ==
               std::tie(finding.kind, finding.hosts, finding.device, finding.switch_name);
      };
      if ((!last && finding.severity != Severity::fail) ||
          std::ranges::any_of(std::span(findings_).first(earlier), same))
        continue;
      if (cycle > 0 || !last) {
        finding.text += fmt::format(" It was first seen in cycle {} of the soak.", cycle + 1);
        finding.figures["first_cycle"] = static_cast<double>(cycle + 1);
      }
      findings_.push_back(std::move(finding));
    }
  }

  void describe(const Fabric& fabric, std::int64_t rail, double line) {
    timed_ += static_cast<double>(fabric.pairs().size());
    for (const auto& [key, pair] : std::map(fabric.pairs().begin(), fabric.pairs().end()))
      timed_pairs_.push_back({.source = fabric.nodes[key / fabric.nodes.size()].host,
                              .target = fabric.nodes[key % fabric.nodes.size()].host,
                              .rail = rail,
                              .bytes_per_s = pair.best});
    std::vector<double> rates;
    for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
      const FabricNode& own = fabric.nodes[node];
      signoff_->note("link", own.host, own.nic, why_link_is_untested(fabric, node));
      const std::size_t leaf = fabric.leaf_of[node];
      if (fabric.memberships[node].cleared() && fabric.loaders_needed(leaf) + 2 <= fabric.leaves[leaf].size())
        signoff_->note("cabling", own.host, "");
      for (std::size_t way = 0; way < 2 && fabric.sides[node].at(way).flows > 0; ++way) {
        // One that looked slow and was not retested has no rate to be compared with another run's.
        if (fabric.suspect(node, way) && fabric.sides[node].at(way).alone < kRetests) continue;
        links_.push_back(links::link_rate(fabric, node, way, rail));
        links_.back().memory = links::link_word::kHost;
        rates.push_back(links_.back().bytes_per_s);
      }
    }
    rails_.push_back({.nic = fabric.nodes[0].nic,
                      .bytes_per_s = record::typical_of(record::Measure::rate, rates),
                      .line_bytes_per_s = line,
                      .rdma = record::number_of(record_->settings, "rdma_rails") == 1});
    for (std::size_t leaf = 0; leaf < fabric.leaves.size(); ++leaf) describe_leaf(fabric, leaf, rail);
  }

  void describe_leaf(const Fabric& fabric, std::size_t leaf, std::int64_t rail) {
    const std::string& name = fabric.nodes[fabric.leaves[leaf][0]].leaf;
    signoff_->note("uplink", "", name.empty() ? "" : name + " " + fabric.nodes[0].nic,
                   why_uplink_is_untested(fabric, leaf));
    for (const std::size_t way : {kSends, kReceives}) {
      const Fabric::Uplink& uplink = fabric.uplinks[leaf].at(way);
      if (uplink.best > 0)
        uplinks_.push_back({.leaf = name,
                            .rail = rail,
                            .direction = kWays.at(way),
                            .bytes_per_s = uplink.best,
                            .demand_bytes_per_s = uplink.demand,
                            .flows = static_cast<std::int64_t>(uplink.flows)});
    }
  }

  /// A node that is slow on every rail has one fault.
  void merge_whole_nodes() {
    std::map<std::string, std::vector<Finding>> slow;
    const auto failed_link = [](const Finding& finding) {
      return finding.kind == "slow_link" && finding.severity == Severity::fail;
    };
    for (const Finding& finding : findings_) {
      if (failed_link(finding)) slow[finding.hosts[0]].push_back(finding);
    }
    for (const auto& [host, own] : slow) {
      if (own.size() < 2 || own.size() < rails_.size()) continue;
      std::erase_if(findings_, [&, &host = host](const Finding& finding) {
        return failed_link(finding) && finding.hosts[0] == host;
      });
      const bool one_way = std::ranges::all_of(
          own, [&own = own](const Finding& finding) { return finding.direction == own[0].direction; });
      Finding& whole = findings_.emplace_back(own[0]);
      whole.text =
          fmt::format("{} is slow on all its {} rails, so look at the node and not at a cable. For one: {}",
                      host, own.size(), own[0].text);
      whole.device.clear();
      whole.direction = one_way ? own[0].direction : "both";
      whole.scope = Scope::host;
      whole.figures["rails"] = static_cast<double>(own.size());
    }
  }

  /// Those on an interface that is no rail, such as IPoIB.
  void add_silent_pairs() {
    std::set<std::set<std::string>> told;
    for (const Finding& finding : findings_) {
      if (finding.kind == "unreachable") told.emplace(finding.hosts.begin(), finding.hosts.end());
    }
    for (const auto& pair :
         record::stored_rows<record::SilentPairRow>(*record_, validate_probe::kReach, "silent")) {
      if (told.insert({pair.source, pair.target}).second)
        links::add_unreachable({{.source = pair.source, .target = pair.target}}, {pair.source, pair.target},
                               pair.nic, Severity::fail, findings_);
    }
  }

  Signoff* signoff_;
  const record::RunRecord* record_;
  std::vector<Finding> findings_;
  std::vector<links::RailRate> rails_;
  std::vector<links::LinkRateRow> links_;
  std::vector<UplinkRow> uplinks_;
  std::vector<TimedPairRow> timed_pairs_;
  double pairs_ = 0;
  double timed_ = 0;
};

}  // namespace

void check_fabric(Signoff& signoff) {
  FabricCheck(signoff).run();
}

}  // namespace stallmap::validate

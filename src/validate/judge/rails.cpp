#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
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

constexpr const char* kByGpuDirect = "by_gpudirect";
constexpr const char* kNoFlow = "no flow was timed";
constexpr const char* kTooFew = "it takes three nodes of one model to judge a link";

std::string why_uplink_is_untested(const Fabric& fabric, std::size_t leaf) {
  const auto& [sends, receives] = fabric.uplinks[leaf];
  if (fabric.nodes[fabric.leaves[leaf][0]].leaf.empty()) return "the topology is unknown";
  if (fabric.leaves.size() == 1) return "the job is on one leaf";
  if (sends.best == 0 || receives.best == 0) return kNoFlow;
  if (sends.flows < threshold::kLeastUplinkFlows) return "one flow at a time cannot fill it";
  return sends.narrow() && fabric.leaves.size() < threshold::kLeastLikeParts
             ? "it takes three leaves to judge a narrow uplink"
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

class FabricCheck {
 public:
  explicit FabricCheck(Signoff& signoff) : signoff_(&signoff), record_(signoff.record) {}

  void run() {
    const auto rails = links::rows_by_rail<links::RailPortRow>(*record_, "ports");
    const record::ProbeRecord* reach = record_->find_probe(validate_probe::kReach);
    const std::string no_links = reach != nullptr ? record::text_of(reach->parameters, "no_links") : "";
    for (const auto& entry : signoff_->models)
      signoff_->note("cabling", entry.first, "",
                     "it takes --cabling, or a topology whose uplinks the job can fill");
    if (rails.empty()) add_no_rails(no_links.empty() ? signoff_->why_missing("") : no_links);
    add_unused_rdma();
    const bool from_gpus = record::number_of(record_->settings, "links_from_gpus") == 1;
    rail_count_ = rails.size();
    for (const auto& [rail, ports] : rails)
      add_rail(ports, from_gpus && !ports[0].fabric.empty() ? links::link_word::kGpu : links::link_word::kHost);
    merge_whole_nodes();
    for (const auto& [rail, ports] : rails) {
      if (from_gpus && ports[0].rdma == 1 && ports[0].fabric.empty())
        add_rail(ports, links::link_word::kGpuDirect);
    }
    links::add_slow_rails(rails_, link_rules(signoff_->losses), findings_);
    links::add_slow_gpu_paths(rails_, signoff_->diagnosis);
    links::add_link_health(*record_, findings_);
    add_silent_pairs();
    for (const Finding& finding : findings_) {
      if (finding.kind == "uneven_fabric")
        signoff_->note("path", "", finding.device, "many are slow, and the topology is unknown");
    }
    for (const Finding& finding : findings_)
      signoff_->add(finding.kind == "uneven_fabric"                                             ? "path"
                    : finding.kind == "miscabled"                                               ? "cabling"
                    : finding.kind == "slow_uplink"                                             ? "uplink"
                    : finding.kind == "gpudirect_off" || finding.figures.contains(kByGpuDirect) ? "gpudirect"
                                                                                                : "link",
                    finding);
    if (pairs_ > 0) signoff_->totals.pair_coverage = timed_ / pairs_;
    if (reach != nullptr && signoff_->models.size() > 1)
      signoff_->totals.reach_coverage = record::number_of(reach->parameters, "coverage");
    signoff_->diagnosis.tables["rails"] = record::to_table(rail_rows_);
    signoff_->diagnosis.tables["links"] = record::to_table(links_);
    signoff_->diagnosis.tables["uplinks"] = record::to_table(uplinks_);
    signoff_->diagnosis.details["pairs"] = record::to_table(timed_pairs_);
  }

 private:
  void add_no_rails(const std::string& why) {
    // A lone node without RDMA, such as a laptop, has no link to sign off.
    const bool needed = signoff_->models.size() > 1 || record::number_of(record_->settings, "rdma_rails") == 1;
    for (const auto& entry : signoff_->models) signoff_->note("link", entry.first, "", why, needed);
  }

  void add_unused_rdma() {
    if (signoff_->models.size() < 2 || record::number_of(record_->settings, "rdma_rails") != 0 ||
        !record::text_of(record_->settings, "nics").empty())
      return;
    for (const record::PortRow& port : record::from_table<record::PortRow>(record_->ports)) {
      if (is_rdma(port))
        signoff_->miss("link", port.host, name_of(port),
                       is_up(port) ? "no other node has an RDMA port" : "the port is down");
    }
  }

  /// Until a flow says otherwise.
  void note_as_untested(const std::vector<links::RailPortRow>& ports, const std::string& memory) {
    const record::ProbeRecord* skipped = record_->find_probe(links::link_probe(memory, ports[0].rail));
    const auto problems = links::problems_on(*record_, ports[0].rail, memory);
    const auto present =
        std::ranges::count_if(ports, [](const links::RailPortRow& port) { return port.state != "absent"; });
    for (const links::RailPortRow& port : ports) {
      const bool up = record::is_up(port.state);
      if (!up && memory == links::link_word::kGpuDirect) continue;
      const std::string why = !up ? port.state == "absent" ? "the node lacks the port" : "the port is down"
                              : problems.contains(port.host) ? problems.at(port.host)
                              : skipped != nullptr           ? skipped->reason
                              : port.driver(memory) < 0
                                  ? "no rank has the GPU that is nearest to it, so start a rank for each GPU"
                                  : signoff_->why_missing(flow_probe(port.rail, memory));
      // A card that only one node has leads nowhere in this job.
      signoff_->note(part_for(memory), port.host, port.nic, why, port.state != "absent" && present > 1);
    }
  }

  void add_rail(std::vector<links::RailPortRow> ports, const std::string& memory) {
    const std::string probe = flow_probe(ports[0].rail, memory);
    note_as_untested(ports, memory);
    if (memory != links::link_word::kGpuDirect)
      pairs_ += static_cast<double>(ports.size() * (ports.size() - 1));
    const std::vector<FlowRow> flows = record::stored_rows<FlowRow>(*record_, probe, "flows");
    if (flows.empty()) return;
    if (const std::vector<std::string> hosts = links::unconfirmed_hosts(*record_->find_probe(probe));
        !hosts.empty()) {
      const std::string why = fmt::format(
          "the port's counters on {} do not show the flows, so those took another way", base::host_list(hosts));
      for (const links::RailPortRow& port : ports) signoff_->miss("link", port.host, port.nic, why);
      findings_.push_back({.kind = "not_tested",
                           .severity = Severity::warn,
                           .text = fmt::format("{} was not tested: {}.", ports[0].nic, why),
                           .device = ports[0].nic,
                           .part = Part::measurement,
                           .scope = Scope::rail});
      return;
    }
    const auto problems = links::problems_on(*record_, ports[0].rail, memory);
    std::erase_if(ports, [&](const links::RailPortRow& port) {
      return port.driver(memory) < 0 || problems.contains(port.host);
    });
    if (ports.empty()) return;
    std::ranges::sort(ports, {}, [&](const links::RailPortRow& port) { return port.driver(memory); });
    const std::string& path = record_->find_probe(probe)->backend;
    const std::vector<FabricNode> nodes = fabric_nodes(*record_, ports);
    for (auto begin = flows.begin(); begin != flows.end();) {
      const std::int64_t cycle = begin->cycle;
      Fabric fabric(nodes, link_rules(signoff_->losses));
      fabric.by_verbs = path == links::link_word::kVerbs;
      if (memory != links::link_word::kHost) fabric.memory = memory;
      while (begin != flows.end() && begin->cycle == cycle) {
        const auto end = std::find_if(begin, flows.end(), [&](const FlowRow& row) {
          return row.round != begin->round || row.cycle != cycle;
        });
        add_flows(fabric, {std::exchange(begin, end), end});
      }
      fabric.settle();
      add_cycle(fabric, cycle, begin == flows.end());
      if (begin == flows.end()) describe(fabric, ports, memory, path);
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
      // A port that is slow from host memory is so from a GPU's too.
      const auto whole_node = [&](const Finding& other) {
        return other.kind == "slow_link" && other.device.empty() && other.hosts == finding.hosts;
      };
      if (fabric.memory == links::link_word::kGpuDirect) {
        if (finding.kind != "slow_link" || std::ranges::any_of(findings_, whole_node)) continue;
        finding.figures[kByGpuDirect] = 1;
      }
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

  /// With too few like nodes, an RDMA port still needs some standard: another rail, a baseline or its stated
  /// rate.
  [[nodiscard]] bool has_a_standard(const Fabric& fabric, std::size_t node,
                                    const links::RailPortRow& port) const {
    return port.rdma != 1 || rail_count_ > 1 || record_->find_probe(compare::kBaselineProbe) != nullptr ||
           std::min(fabric.sides[node][kSends].best, fabric.sides[node][kReceives].best) >=
               links::link_threshold::kOfLineRate * port.line_bytes_per_s;
  }

  void describe(const Fabric& fabric, const std::vector<links::RailPortRow>& ports, const std::string& memory,
                const std::string& path) {
    const std::int64_t rail = ports[0].rail;
    std::vector<double> rates;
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
      }
    }
    rails_.push_back(
        {.nic = links::usual_name(ports),
         .memory = fabric.memory.empty() && record::number_of(record_->settings, "links_from_gpus") == 1
                       ? memory
                       : fabric.memory,
         .bytes_per_s = record::typical_of(record::Measure::rate, rates),
         .line_bytes_per_s = ports.back().line_bytes_per_s,
         .rdma = ports[0].rdma == 1});
    rail_rows_.push_back({.memory = memory,
                          .rail = rail,
                          .nic = rails_.back().nic,
                          .path = path,
                          .status = rates.empty() ? "not_tested" : "tested",
                          .pairs = std::ssize(fabric.pairs()),
                          .coverage = static_cast<double>(fabric.pairs().size()) /
                                      static_cast<double>(ports.size() * (ports.size() - 1)),
                          .bytes_per_s = base::low_median(rates),
                          .least_bytes_per_s = base::percentile(rates, 0),
                          .host_bytes_per_s = rails_.back().bytes_per_s,
                          .line_bytes_per_s = rails_.back().line_bytes_per_s,
                          .latency_seconds = base::low_median(latencies)});
    if (memory != links::link_word::kGpuDirect) describe_switches(fabric, rail);
  }

  void describe_switches(const Fabric& fabric, std::int64_t rail) {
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

  void describe_leaf(const Fabric& fabric, std::size_t leaf, std::int64_t rail) {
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
  std::size_t rail_count_ = 0;
  std::vector<links::RailRate> rails_;
  std::vector<links::RailRateRow> rail_rows_;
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

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "record/inventory_rows.hpp"
#include "record/record.hpp"
#include "validate/judge/flows.hpp"
#include "validate/judge/link_outcomes.hpp"
#include "validate/judge/signoff.hpp"
#include "validate/rows.hpp"

namespace stallmap::validate {
namespace {

using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;

constexpr const char* kByGpuDirect = "by_gpudirect";
const char* part_at_fault(const Finding& finding) {
  static const std::map<std::string, const char*> parts{{"uneven_fabric", "path"},
                                                        {"miscabled", "cabling"},
                                                        {"slow_uplink", "uplink"},
                                                        {"gpudirect_off", "gpudirect"}};
  return parts.contains(finding.kind)             ? parts.at(finding.kind)
         : finding.figures.contains(kByGpuDirect) ? "gpudirect"
                                                  : "link";
}

class FabricCheck {
 public:
  explicit FabricCheck(Signoff& signoff) : signoff_(&signoff), record_(signoff.record) {}

  void run() {
    const record::ProbeRecord* reach = record_->find_probe(validate_probe::kReach);
    const std::string no_links = reach != nullptr ? record::text_of(reach->parameters, "no_links") : "";
    for (const auto& entry : signoff_->models)
      signoff_->note("cabling", entry.first, "",
                     "to check the cables, give --cabling FILE (the output of ibnetdiscover), or --topology "
                     "and enough nodes to fill the uplinks");
    if (rails_.empty()) outcomes_.add_no_rails(no_links.empty() ? signoff_->why_missing("") : no_links);
    outcomes_.add_unused_rdma();
    const bool from_gpus = record::number_of(record_->settings, "links_from_gpus") == 1;
    for (const auto& [rail, ports] : rails_)
      add_rail(ports, from_gpus && !ports[0].fabric.empty() ? links::link_word::kGpu : links::link_word::kHost);
    merge_whole_nodes();
    for (const auto& [rail, ports] : rails_) {
      if (from_gpus && ports[0].rdma == 1 && ports[0].fabric.empty())
        add_rail(ports, links::link_word::kGpuDirect);
    }
    links::add_slow_rails(outcomes_.rates(), link_rules(signoff_->losses), findings_);
    links::add_slow_gpu_paths(outcomes_.rates(), signoff_->diagnosis);
    links::add_link_health(*record_, findings_);
    add_silent_pairs();
    for (const Finding& finding : findings_) {
      if (finding.kind == "uneven_fabric")
        signoff_->note("path", "", finding.device, "many are slow, and the topology is unknown");
    }
    for (const Finding& finding : findings_) signoff_->add(part_at_fault(finding), finding);
    if (reach != nullptr && signoff_->models.size() > 1)
      signoff_->totals.reach_coverage = record::number_of(reach->parameters, "coverage");
    outcomes_.store();
  }

 private:
  void add_rail(std::vector<links::RailPortRow> ports, const std::string& memory) {
    const std::string probe = flow_probe(ports[0].rail, memory);
    outcomes_.note_as_untested(ports, memory);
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
      if (begin != flows.end()) continue;
      outcomes_.describe(fabric, ports, memory, path);
      add_fast_minority(fabric);
    }
  }

  /// Most nodes set the standard, and so cannot fail against it.
  void add_fast_minority(const Fabric& fabric) {
    std::vector<std::string> hosts;
    double least = INFINITY;
    for (std::size_t node = 0; node < fabric.nodes.size(); ++node) {
      const double ratio = std::min(fabric.ratio(node, kSends), fabric.ratio(node, kReceives));
      if (!(ratio * (1 - fabric.rules.path_loss) > 1)) continue;
      hosts.push_back(fabric.nodes[node].host);
      least = std::min(least, ratio);
    }
    if (hosts.size() < 2) return;
    findings_.push_back(
        {.kind = "most_links_slow",
         .severity = Severity::warn,
         .text =
             fmt::format("{} reach {:.1f} times the usual rate through {}, so most nodes may share a fault. "
                         "Name those in --changed to have them judged against the others.",
                         base::host_list(hosts), least, fabric.usual_nic()),
         .device = fabric.usual_nic(),
         .part = Part::network,
         .scope = Scope::rail,
         .figures = {{"of_typical_ratio", least}}});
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
        finding.explain(fmt::format("It was first seen in cycle {} of the soak.", cycle + 1));
        finding.figures["first_cycle"] = static_cast<double>(cycle + 1);
      }
      findings_.push_back(std::move(finding));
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
      if (own.size() < 2 || own.size() < outcomes_.rates().size()) continue;
      std::erase_if(findings_, [&, &host = host](const Finding& finding) {
        return failed_link(finding) && finding.hosts[0] == host;
      });
      const bool one_way = std::ranges::all_of(
          own, [&own = own](const Finding& finding) { return finding.direction == own[0].direction; });
      Finding& whole = findings_.emplace_back(own[0]);
      whole.claim = fmt::format("{} is slow on all its {} rails, so look at the node and not at a cable.", host,
                                own.size());
      whole.text = whole.claim + " For one: " + own[0].text;
      whole.device.clear();
      whole.direction = one_way ? own[0].direction : "both";
      whole.scope = Scope::host;
      whole.figures["rails"] = static_cast<double>(own.size());
    }
  }

  /// Those on an interface that is no rail, such as the management network.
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
  std::map<std::int64_t, std::vector<links::RailPortRow>> rails_ =
      links::rows_by_rail<links::RailPortRow>(*record_, "ports");
  LinkOutcomes outcomes_{*signoff_};
  std::vector<Finding> findings_;
};

}  // namespace

void check_fabric(Signoff& signoff) {
  FabricCheck(signoff).run();
}

}  // namespace stallmap::validate

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "record/record.hpp"
#include "site/site.hpp"
#include "validate/judge/signoff.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
using site::CableRow;

/// What two thirds of a group's cables have, among three or more.
class Majorities {
 public:
  void count(const std::string& group, const std::string& value) { ++counts_[group][value]; }
  /// Empty if there is none.
  [[nodiscard]] std::string of(const std::string& group) const {
    int total = 0;
    for (const auto& entry : counts_.at(group)) total += entry.second;
    for (const auto& [value, count] : counts_.at(group)) {
      if (total >= threshold::kLeastCables && static_cast<double>(count) / total >= threshold::kCableMajority)
        return value;
    }
    return "";
  }

 private:
  std::map<std::string, std::map<std::string, int>> counts_;
};

/// Where the job's cables usually go. Nodes of another model may name and use their ports otherwise.
class Plan {
 public:
  Plan(const Signoff& signoff, const std::vector<CableRow>& cables)
      : models_(signoff.models), leaves_(site::leaf_switches_of(*signoff.record)) {
    for (const CableRow& cable : cables) {
      for (const std::string& name : planned_for(cable)) planned_.insert(name);
      names_[cable.leaf_guid] = cable.leaf;
      switches_.count(group_of(cable), cable.leaf_guid);
      rails_.count(cable.leaf_guid + models_[cable.host], cable.nic);
      links_.count(cable.nic + models_[cable.host], cable.link);
    }
  }

  /// Empty if the cable is where it should be, as far as is known.
  std::string what_is_wrong(const CableRow& cable) {
    if (const std::string rail = rails_.of(cable.leaf_guid + models_[cable.host]);
        !rail.empty() && rail != cable.nic)
      return "that switch serves the rail of " + rail;
    if (leaves_[cable.host].empty()) return "";
    if (is_named(cable))
      return std::ranges::count(planned_for(cable), base::lower_case(cable.leaf)) > 0
                 ? ""
                 : "the topology puts it on " + leaves_[cable.host];
    const std::string usual = switches_.of(group_of(cable));
    return usual.empty() || usual == cable.leaf_guid
               ? ""
               : fmt::format("the other nodes of {} have that port on {}", leaves_[cable.host], names_[usual]);
  }

  std::string why_unchecked(const CableRow& cable) {
    if (leaves_[cable.host].empty()) return "only its rails were checked, since the topology is unknown";
    return is_named(cable) || !switches_.of(group_of(cable)).empty()
               ? ""
               : "its leaf has too few nodes in the job, or no majority on one switch";
  }

  std::string usual_link(const CableRow& cable) { return links_.of(cable.nic + models_[cable.host]); }

 private:
  std::vector<std::string> planned_for(const CableRow& cable) {
    return base::split(base::lower_case(leaves_[cable.host]), '+');
  }
  std::string group_of(const CableRow& cable) {
    return leaves_[cable.host] + " " + cable.nic + models_[cable.host];
  }
  /// Where the topology names the real switches, it needs no majority.
  bool is_named(const CableRow& cable) { return planned_.contains(base::lower_case(cable.leaf)); }

  std::map<std::string, std::string> models_;
  std::map<std::string, std::string> leaves_;
  std::set<std::string> planned_;
  std::map<std::string, std::string> names_;
  Majorities switches_;
  Majorities rails_;
  Majorities links_;
};

}  // namespace

void check_cabling(Signoff& signoff) {
  if (signoff.record->find_probe(site::kCablingProbe) == nullptr) return;
  std::vector<CableRow> cables = record::stored_rows<CableRow>(*signoff.record, site::kCablingProbe, "cables");
  std::erase_if(cables, [&](const CableRow& cable) { return !signoff.models.contains(cable.host); });
  Plan plan(signoff, cables);
  std::map<std::string, std::string> unchecked;
  for (const CableRow& cable : cables)
    unchecked[cable.host] = std::max(unchecked[cable.host], plan.why_unchecked(cable));
  for (const auto& entry : signoff.models)
    signoff.note("cabling", entry.first, "",
                 unchecked.contains(entry.first) ? unchecked[entry.first] : "the dump does not have it");
  for (const CableRow& cable : cables) {
    const auto by_flows = [&](const record::Finding& other) {
      return other.kind == "miscabled" && other.hosts[0] == cable.host && other.device == cable.nic;
    };
    if (const std::string wrong = plan.what_is_wrong(cable);
        !wrong.empty() && std::ranges::none_of(signoff.diagnosis.findings, by_flows))
      signoff.add("cabling", {.kind = "miscabled",
                              .severity = Severity::fail,
                              .text = fmt::format("{} on {} is cabled to port {} of {}, but {}.", cable.nic,
                                                  cable.host, cable.leaf_port, cable.leaf, wrong),
                              .hosts = {cable.host},
                              .device = cable.nic,
                              .switch_name = cable.leaf,
                              .part = Part::link,
                              .scope = Scope::device,
                              .figures = {{"leaf_port", static_cast<double>(cable.leaf_port)}}});
    if (const std::string usual = plan.usual_link(cable); !usual.empty() && usual != cable.link)
      signoff.add("cabling", {.kind = "low_line_rate",
                              .severity = Severity::warn,
                              .text = fmt::format("In the dump, {} on {} runs at {}, and similar ports at {}.",
                                                  cable.nic, cable.host, cable.link, usual),
                              .hosts = {cable.host},
                              .device = cable.nic,
                              .part = Part::link,
                              .scope = Scope::device});
  }
}

}  // namespace stallmap::validate

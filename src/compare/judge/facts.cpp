#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "compare/judge.hpp"

namespace stallmap::compare {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
using Facts = std::map<std::pair<std::string, std::string>, std::string>;

Facts by_key(const Comparable& comparable) {
  Facts facts;
  for (const record::FactRow& fact : comparable.facts) facts[{fact.host, fact.name}] = fact.value;
  return facts;
}

std::vector<std::string> only_in(const Facts& one, const Facts& other) {
  std::vector<std::string> hosts;
  for (const auto& entry : one) {
    if (entry.first.second == "node" && !other.contains(entry.first)) hosts.push_back(entry.first.first);
  }
  return hosts;
}

bool has_nodes(const Facts& facts) {
  return std::ranges::any_of(facts, [](const auto& entry) { return entry.first.second == "node"; });
}

/// The GUIDs of the switches that only one of the runs has.
std::set<std::string> replaced_switches(const Facts& before, const Facts& after) {
  std::map<std::string, std::set<const Facts*>> runs;
  for (const Facts* facts : {&before, &after}) {
    for (const auto& [key, value] : *facts) {
      if (key.second.starts_with("cable ")) runs[value.substr(0, value.find(' '))].insert(facts);
    }
  }
  std::set<std::string> guids;
  for (const auto& [guid, seen] : runs) {
    if (seen.size() == 1) guids.insert(guid);
  }
  return guids;
}

/// Between runs of one command, a variable or a NIC that only one has is a change too.
void mark_absent(const Facts& one, Facts& other) {
  for (const auto& entry : one) {
    const auto& [host, name] = entry.first;
    if (host.empty() ? name.starts_with("NCCL_") || name.starts_with("UCX_")
                     : name.starts_with("nic ") && other.contains({host, "node"}))
      other.try_emplace(entry.first, "absent");
  }
}

/// Nothing if the change is an ordinary one, which is told for all its hosts at once.
std::optional<record::Finding> part_change(const std::string& host, const std::string& name,
                                           const std::string& before, const std::string& after,
                                           const std::map<std::string, std::string>& homes,
                                           const std::set<std::string>& replaced) {
  const std::string device = name.substr(name.find(' ') + 1);
  if (name.starts_with("cable ")) {
    // The value is "GUID NAME port N". Names can change, or be alike.
    const auto guid = [](const std::string& cable) { return cable.substr(0, cable.find(' ')); };
    const auto port = [](const std::string& cable) { return cable.substr(cable.rfind(' ')); };
    const std::string leaf =
        after.substr(guid(after).size() + 1, after.rfind(" port ") - guid(after).size() - 1);
    const auto [kind, severity] =
        guid(before) == guid(after)
            ? std::pair(port(before) == port(after) ? "switch_changed" : "port_changed", Severity::warn)
        : replaced.contains(guid(before)) && replaced.contains(guid(after))
            ? std::pair("switch_changed", Severity::warn)
            : std::pair("miscabled", Severity::fail);
    return record::Finding{
        .kind = kind,
        .severity = severity,
        .text = fmt::format("The cable of {} on {} was on {}, and is now on {}.", device, host, before, after),
        .hosts = {host},
        .device = device,
        .switch_name = leaf,
        .part = Part::link,
        .scope = Scope::device};
  }
  if (!name.starts_with("gpu ") && !name.starts_with("nic ")) return std::nullopt;
  const bool gpu = name.starts_with("gpu ");
  return record::Finding{
      .kind = gpu ? "gpu_swapped" : "nic_swapped",
      .severity = Severity::warn,
      .text = fmt::format("The {} {} on {} was {}, and is now {}{}.", gpu ? "GPU at" : "NIC", device, host,
                          before, after, homes.contains(after) ? ", which was in " + homes.at(after) : ""),
      .hosts = {host},
      .device = gpu ? after : device,
      .part = gpu ? Part::gpu : Part::link,
      .scope = Scope::device};
}

/// `change` is the fact's name, its old value and its new one.
record::Finding ordinary_change(const std::array<std::string, 3>& change,
                                const std::vector<std::string>& hosts) {
  const auto& [name, before, after] = change;
  const bool leaf = name == "leaf";
  return {.kind = leaf ? "switch_changed" : "setting_changed",
          .severity = Severity::warn,
          .text = fmt::format("{} changed from {} to {}{}.", name, before, after,
                              hosts.empty() ? "" : " on " + base::host_list(hosts)),
          .hosts = hosts,
          .switch_name = leaf ? after : "",
          .part = leaf ? Part::link : Part::settings,
          .scope = hosts.empty() ? Scope::job : Scope::host};
}

}  // namespace

void compare_facts(const Comparable& old, const Comparable& now, std::vector<record::Finding>& findings) {
  Facts before = by_key(old);
  Facts after = by_key(now);
  if (has_nodes(before) && has_nodes(after)) {
    if (const auto hosts = only_in(before, after); !hosts.empty())
      findings.push_back({.kind = "nodes_missing",
                          .severity = Severity::warn,
                          .text = fmt::format("Missing since the earlier run: {}.", base::host_list(hosts)),
                          .hosts = hosts,
                          .part = Part::node,
                          .scope = Scope::host});
    if (const auto hosts = only_in(after, before); !hosts.empty())
      findings.push_back({.kind = "nodes_added",
                          .severity = Severity::info,
                          .text = fmt::format("Added since the earlier run: {}.", base::host_list(hosts)),
                          .hosts = hosts,
                          .part = Part::node,
                          .scope = Scope::host});
  }
  std::map<std::string, std::string> homes;
  for (const auto& [key, value] : before) homes[value] = key.first;
  if (before[{"", "command"}] == after[{"", "command"}]) {
    mark_absent(before, after);
    mark_absent(after, before);
  }
  const std::set<std::string> replaced = replaced_switches(before, after);
  std::map<std::array<std::string, 3>, std::vector<std::string>> changes;
  for (const auto& [key, value] : after) {
    const auto& [host, name] = key;
    const auto earlier = before.find(key);
    if (earlier == before.end() || earlier->second == value || name == "command" || name == "device" ||
        name == "failure" || name == "fault" || name == "unreadable" || name.starts_with("slot ") ||
        name.starts_with("verdict ") || name.find("warning ") != std::string::npos)
      continue;
    if (auto finding = part_change(host, name, earlier->second, value, homes, replaced)) {
      findings.push_back(std::move(*finding));
    } else {
      std::vector<std::string>& hosts = changes[{name, earlier->second, value}];
      if (!host.empty()) hosts.push_back(host);
    }
  }
  for (const Comparable* runs : {&old, &now}) {
    for (const record::FactRow& fact : runs->facts) {
      if (fact.name == "unreadable")
        findings.push_back({.kind = "unreadable_file",
                            .severity = Severity::warn,
                            .text = "Left out: " + fact.value + ".",
                            .part = Part::data,
                            .scope = Scope::job});
    }
  }
  for (const auto& [change, hosts] : changes) findings.push_back(ordinary_change(change, hosts));
}

}  // namespace stallmap::compare

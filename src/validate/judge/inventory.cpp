#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "record/inventory_rows.hpp"
#include "validate/judge/signoff.hpp"

namespace stallmap::validate {
namespace {

using record::Severity;
using Hosts = std::vector<std::string>;
/// The hosts that have each value.
using Spread = std::map<std::string, Hosts>;

double lanes_times_speed(const std::string& link) {
  return std::strtod(link.c_str(), nullptr) * std::strtod(link.substr(link.rfind('x') + 1).c_str(), nullptr);
}

/// Less hardware than its peers is a failure. Anything else that differs is a warning.
bool is_shortfall(const std::string& name, const std::string& own, const std::string& usual) {
  if (name.starts_with("pcie ")) return own != "absent" && lanes_times_speed(own) < lanes_times_speed(usual);
  const bool counted = name == "gpus" || name == "cpus" || name == "memory_gib";
  return counted && own != "absent" &&
         std::strtod(own.c_str(), nullptr) < 0.95 * std::strtod(usual.c_str(), nullptr);
}

void compare_with_peers(Signoff& signoff, const std::string& name, const Spread& spread, std::size_t nodes) {
  const auto usual =
      std::ranges::max_element(spread, {}, [](const auto& entry) { return entry.second.size(); });
  // With no majority, nobody is the odd one.
  const bool majority = 2 * usual->second.size() > nodes;
  for (const auto& [value, hosts] : spread) {
    const bool nearly =
        name == "memory_gib" &&
        std::abs(std::strtod(value.c_str(), nullptr) / std::strtod(usual->first.c_str(), nullptr) - 1) < 0.02;
    if (value == usual->first || nearly) continue;
    const bool fails = majority && is_shortfall(name, value, usual->first);
    signoff.add("inventory",
                {fails ? (name.starts_with("pcie ") ? "narrow_pcie" : "missing_hardware") : "odd_setting",
                 fails ? Severity::fail : Severity::warn,
                 fmt::format("{} is {} on {}, and {} on {}.", name, value, base::host_list(hosts), usual->first,
                             majority ? base::counted(usual->second.size(), "like node")
                                      : base::host_list(usual->second)),
                 majority ? hosts : Hosts{},
                 name.find(' ') != std::string::npos ? name.substr(name.find(' ') + 1) : ""});
  }
}

/// What falls short of the hardware, on some nodes or on all.
void check_against_hardware(Signoff& signoff,
                            const std::map<std::string, std::map<std::string, std::string>>& facts) {
  std::set<std::string> rdma;
  for (const record::PortRow& port : record::from_table<record::PortRow>(signoff.record->ports)) {
    if (is_rdma(port) && is_up(port)) rdma.insert(port.host);
  }
  std::map<std::pair<std::string, std::string>, std::set<std::string>> notes;
  for (const auto& [host, own] : facts) {
    const auto is = [&own = own](const std::string& name, const char* value) {
      return own.contains(name) && own.at(name) == value;
    };
    if (rdma.contains(host) && own.contains("locked_memory") && !is("locked_memory", "unlimited"))
      notes[{"locked_memory",
             "The locked-memory limit is " + own.at("locked_memory") + " bytes, which RDMA can exceed"}]
          .insert(host);
    if (own.contains("gpus") && !is("gpus", "0") && is("iommu", "translating"))
      notes[{"iommu",
             "The IOMMU translates addresses, which can slow or stop GPUDirect; bare metal usually has "
             "iommu=pt"}]
          .insert(host);
    for (const auto& [name, value] : own) {
      if (name.starts_with("nearest_nic ") && value == "other socket")
        notes[{"far_nic", "Some GPUs have no RDMA NIC on their own socket"}].insert(host);
      const auto most = name.starts_with("pcie ") ? own.find("pcie_most " + name.substr(5)) : own.end();
      if (most != own.end() && lanes_times_speed(value) < lanes_times_speed(most->second))
        notes[{"below_pcie_maximum", fmt::format("The PCIe link of {} runs at {}, and the NIC could do {}",
                                                 name.substr(5), value, most->second)}]
            .insert(host);
    }
  }
  for (const auto& [note, hosts] : notes) {
    const Hosts list(hosts.begin(), hosts.end());
    signoff.add("inventory", {note.first, Severity::warn,
                              fmt::format("{} (on {}).", note.second,
                                          hosts.size() == facts.size() ? "every node" : base::host_list(list)),
                              hosts.size() == facts.size() ? Hosts{} : list});
  }
}

}  // namespace

void check_inventory(Signoff& signoff) {
  const bool taken = signoff.record->find_probe(record::kInventoryProbe) != nullptr;
  std::map<std::string, std::map<std::string, std::string>> facts;
  for (const record::FactRow& fact : record::facts_of(*signoff.record))
    facts[fact.host][fact.name] = fact.value;
  std::map<std::string, Hosts> fleets;
  for (const auto& [host, model] : signoff.models) {
    fleets[model].push_back(host);
    signoff.note("inventory", host, "", taken ? "" : signoff.why_missing(record::kInventoryProbe));
  }
  for (const auto& [model, hosts] : fleets) {
    std::map<std::string, Spread> spreads;
    for (const std::string& host : hosts) {
      for (const auto& entry : facts[host]) spreads[entry.first];
    }
    for (auto& [name, spread] : spreads) {
      for (const std::string& host : hosts)
        spread[facts[host].contains(name) ? facts[host][name] : "absent"].push_back(host);
      // A port that is down has a finding of its own, and GPUs can have other addresses on like nodes.
      if (name.find(' ') != std::string::npos) spread.erase("absent");
      compare_with_peers(signoff, name, spread, hosts.size());
    }
  }
  check_against_hardware(signoff, facts);
  if (fleets.size() > 1)
    signoff.add("inventory", {"several_models", Severity::info,
                              fmt::format("The nodes are of {} models, and each is compared only with its own.",
                                          fleets.size())});
}

}  // namespace stallmap::validate

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "record/inventory_rows.hpp"
#include "validate/judge/signoff.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
using Hosts = std::vector<std::string>;
/// The hosts that have each value.
using Spread = std::map<std::string, Hosts>;

double lanes_times_speed(const std::string& link) {
  return std::strtod(link.c_str(), nullptr) * std::strtod(link.substr(link.rfind('x') + 1).c_str(), nullptr);
}

bool is_counted(const std::string& name) {
  return name == "gpus" || name == "cpus" || name == "memory_gib";
}

/// Less hardware than like nodes is a failure. Anything else that differs is a warning.
bool is_shortfall(const std::string& name, const std::string& own, const std::string& usual) {
  if (name.starts_with("pcie ")) return own != "absent" && lanes_times_speed(own) < lanes_times_speed(usual);
  return is_counted(name) && own != "absent" &&
         std::strtod(own.c_str(), nullptr) < threshold::kMissingHardware * std::strtod(usual.c_str(), nullptr);
}

Part part_of_fact(const std::string& name) {
  if (name == "cpus" || name == "cpu_model") return Part::cpu;
  if (name == "memory_gib") return Part::memory;
  if (name == "gpus" || name == "gpu_model") return Part::gpu;
  return name.starts_with("pcie") ? Part::link : Part::settings;
}

void compare_with_like_nodes(Signoff& signoff, const std::string& name, const Spread& spread,
                             std::size_t nodes) {
  const auto usual =
      std::ranges::max_element(spread, {}, [](const auto& entry) { return entry.second.size(); });
  // With no majority, nobody is the odd one.
  const bool majority = 2 * usual->second.size() > nodes;
  for (const auto& [value, hosts] : spread) {
    const bool nearly =
        name == "memory_gib" &&
        std::abs(std::strtod(value.c_str(), nullptr) / std::strtod(usual->first.c_str(), nullptr) - 1) <
            threshold::kSameMemory;
    if (value == usual->first || nearly) continue;
    const bool fails = majority && is_shortfall(name, value, usual->first);
    const std::string device = name.find(' ') != std::string::npos ? name.substr(name.find(' ') + 1) : "";
    std::map<std::string, double> figures{{"odd_nodes", static_cast<double>(hosts.size())},
                                          {"usual_nodes", static_cast<double>(usual->second.size())}};
    if (is_counted(name) && value != "absent" && usual->first != "absent")
      figures.insert({{name, std::strtod(value.c_str(), nullptr)},
                      {"usual_" + name, std::strtod(usual->first.c_str(), nullptr)}});
    signoff.add(
        "inventory",
        {.kind = fails ? (name.starts_with("pcie ") ? "narrow_pcie" : "missing_hardware") : "odd_setting",
         .severity = fails ? Severity::fail : Severity::warn,
         .text = fmt::format(
             "{} is {} on {}, and {} on {}.", name, value, base::host_list(hosts), usual->first,
             majority ? base::counted(usual->second.size(), "similar node") : base::host_list(usual->second)),
         .hosts = majority ? hosts : Hosts{},
         .device = device,
         .part = part_of_fact(name),
         .scope = !majority        ? Scope::job
                  : device.empty() ? Scope::host
                                   : Scope::device,
         .figures = figures});
  }
}

/// The kind and the sentence of each way in which one node falls short of its hardware.
std::vector<std::pair<std::string, std::string>> shortfalls(const std::map<std::string, std::string>& facts,
                                                            bool has_rdma, bool has_c2c) {
  const auto is = [&](const std::string& name, const char* value) {
    return facts.contains(name) && facts.at(name) == value;
  };
  std::vector<std::pair<std::string, std::string>> found;
  if (has_rdma && facts.contains("locked_memory") && !is("locked_memory", "unlimited"))
    found.emplace_back("locked_memory", "The locked-memory limit is " + facts.at("locked_memory") +
                                            " bytes, which RDMA can exceed");
  // Grace needs its IOMMU to translate.
  if (facts.contains("gpus") && !is("gpus", "0") && is("iommu", "translating") && !has_c2c)
    found.emplace_back(
        "iommu",
        "The IOMMU translates addresses, which can slow or stop GPUDirect; bare metal usually has iommu=pt");
  for (const auto& [name, value] : facts) {
    if (name.starts_with("nearest_nic ") && value == "other socket")
      found.emplace_back("far_nic", "Some GPUs have no RDMA NIC on their own socket");
    const auto most = name.starts_with("pcie ") ? facts.find("pcie_most " + name.substr(5)) : facts.end();
    if (most != facts.end() && lanes_times_speed(value) < lanes_times_speed(most->second))
      found.emplace_back("below_pcie_maximum",
                         fmt::format("The PCIe link of {} runs at {}, and the NIC could do {}", name.substr(5),
                                     value, most->second));
  }
  return found;
}

/// What falls short of the hardware, on some nodes or on all.
void check_against_hardware(Signoff& signoff,
                            const std::map<std::string, std::map<std::string, std::string>>& facts) {
  std::set<std::string> rdma;
  for (const record::PortRow& port : record::from_table<record::PortRow>(signoff.record->ports)) {
    if (is_rdma(port) && is_up(port)) rdma.insert(port.host);
  }
  std::set<std::string> c2c;
  for (const auto& gpu :
       record::stored_rows<record::DriverGpuRow>(*signoff.record, record::kHealthProbe, "gpus")) {
    if (gpu.c2c == 1) c2c.insert(gpu.host);
  }
  std::map<std::pair<std::string, std::string>, std::set<std::string>> notes;
  for (const auto& [host, own] : facts) {
    for (const auto& note : shortfalls(own, rdma.contains(host), c2c.contains(host))) notes[note].insert(host);
  }
  for (const auto& [note, hosts] : notes) {
    const auto& [kind, what] = note;
    const bool everywhere = hosts.size() == facts.size();
    const Hosts list(hosts.begin(), hosts.end());
    signoff.add("inventory",
                {.kind = kind,
                 .severity = Severity::warn,
                 .text = fmt::format("{} (on {}).", what, everywhere ? "every node" : base::host_list(list)),
                 .hosts = everywhere ? Hosts{} : list,
                 .part = kind == "below_pcie_maximum" ? Part::link
                         : kind == "far_nic"          ? Part::node
                                                      : Part::settings,
                 .scope = everywhere ? Scope::job : Scope::host});
  }
}

void compare_fleet(Signoff& signoff, const Hosts& hosts,
                   std::map<std::string, std::map<std::string, std::string>>& facts) {
  std::map<std::string, Spread> spreads;
  for (const std::string& host : hosts) {
    for (const auto& entry : facts[host]) spreads[entry.first];
  }
  for (auto& [name, spread] : spreads) {
    for (const std::string& host : hosts)
      spread[facts[host].contains(name) ? facts[host][name] : "absent"].push_back(host);
    // A port that is down has a finding of its own, and GPUs can have other addresses on like nodes.
    if (name.find(' ') != std::string::npos || name == "gpu_model" || name == "visible_gpus")
      spread.erase("absent");
    // These have findings of their own.
    if (!name.starts_with("cuda_") && !name.starts_with("nvlinks "))
      compare_with_like_nodes(signoff, name, spread, hosts.size());
  }
}

}  // namespace

void check_inventory(Signoff& signoff) {
  const bool taken = signoff.record->find_probe(record::kInventoryProbe) != nullptr;
  std::map<std::string, std::map<std::string, std::string>> facts;
  for (const record::FactRow& fact : record::facts_of(*signoff.record))
    facts[fact.host][fact.name] = fact.value;
  // With a card missing, a name can stand for another card than it does on the like nodes.
  for (const auto& port :
       record::stored_rows<links::RailPortRow>(*signoff.record, links::link_word::kRails, "ports")) {
    if (port.state == "absent" && port.rdma == 1)
      std::erase_if(facts[port.host],
                    [](const auto& fact) { return fact.first.find(' ') != std::string::npos; });
  }
  std::map<std::string, Hosts> fleets;
  for (const auto& [host, model] : signoff.models) {
    fleets[model].push_back(host);
    signoff.note("inventory", host, "", taken ? "" : signoff.why_missing(record::kInventoryProbe));
  }
  for (const auto& [model, hosts] : fleets) {
    compare_fleet(signoff, hosts, facts);
  }
  check_against_hardware(signoff, facts);
  if (fleets.size() > 1)
    signoff.add("inventory",
                {.kind = "several_models",
                 .severity = Severity::info,
                 .text = fmt::format("The nodes are of {} models, and each is compared only with its own.",
                                     fleets.size()),
                 .part = Part::node,
                 .scope = Scope::job,
                 .figures = {{"models", static_cast<double>(fleets.size())}}});
}

}  // namespace stallmap::validate

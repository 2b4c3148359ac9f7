#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "site/site.hpp"
#include "validate/judge/signoff.hpp"

namespace stallmap::validate {
namespace {

/// From the dump of the cabling. Empty if it does not have the switch that most of those hosts' ports are on.
std::string trunks_of(const record::RunRecord& record, const std::vector<std::string>& hosts,
                      const std::string& nic) {
  std::map<std::pair<std::string, std::string>, int> switches;
  for (const auto& cable : record::stored_rows<site::CableRow>(record, site::kCablingProbe, "cables")) {
    if (std::ranges::count(hosts, cable.host) > 0 && (nic.empty() || cable.nic == nic))
      ++switches[{cable.leaf_guid, cable.leaf}];
  }
  if (switches.empty()) return "";
  const auto& [guid, name] =
      std::ranges::max_element(switches, {}, [](const auto& entry) { return entry.second; })->first;
  std::map<std::string, std::vector<std::string>> by_link;
  for (const auto& trunk : record::stored_rows<site::TrunkRow>(record, site::kCablingProbe, "trunks")) {
    if (trunk.switch_guid == guid)
      by_link[trunk.link].push_back(
          fmt::format("{} (to port {} of {})", trunk.port, trunk.peer_port, trunk.peer));
  }
  // A cable at an unusual width or speed is the likeliest, so the rarer come first.
  std::vector<std::pair<std::string, std::vector<std::string>>> kinds(by_link.begin(), by_link.end());
  std::ranges::stable_sort(kinds, {}, [](const auto& kind) { return kind.second.size(); });
  std::vector<std::string> parts;
  parts.reserve(kinds.size());
  for (const auto& [link, ports] : kinds)
    parts.push_back(base::join(ports, ", ") + (link.empty() ? "" : " at " + link));
  return parts.empty() ? "" : fmt::format("Look at these ports of {}: {}.", name, base::join(parts, "; "));
}

}  // namespace

void locate_uplinks(Signoff& signoff) {
  const std::map<std::string, std::string> leaves = site::leaf_switches_of(*signoff.record);
  for (record::Finding& finding : signoff.diagnosis.findings) {
    if (finding.part != record::Part::uplink || finding.switch_name.empty()) continue;
    std::vector<std::string> hosts;
    for (const auto& [host, leaf] : leaves) {
      if (leaf == finding.switch_name) hosts.push_back(host);
    }
    if (hosts.empty()) continue;
    const std::string trunks = trunks_of(*signoff.record, hosts, finding.device);
    finding.explain(
        !trunks.empty()
            ? trunks
            : fmt::format("On the switch that {}{} is cabled to, check the state, rate and errors of the ports "
                          "that lead to other switches. On InfiniBand, --cabling lists them.",
                          finding.device.empty() ? "" : finding.device + " of ", base::host_list(hosts)));
  }
}

}  // namespace stallmap::validate

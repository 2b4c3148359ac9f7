#include "watch/judge/network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/units.hpp"
#include "collectives/links/links.hpp"
#include "watch/judge/thresholds.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {
namespace {

links::Rules link_rules() {
  constexpr double kLoss = watch_threshold::kPassiveLinkLoss;
  return {.fail_loss = kLoss, .warn_loss = kLoss, .path_loss = kLoss};
}

std::vector<record::Finding> slow_by(const std::vector<FlowRow>& flows) {
  // A ring sends one way round, so a pair's rate has to stand for both directions.
  std::map<std::pair<std::string, std::string>, FlowRow> pairs;
  std::set<std::string> hosts;
  for (const FlowRow& flow : flows) {
    if (flow.readings < watch_threshold::kLeastReadings || !(flow.bytes_per_s > 0) ||
        flow.source == flow.target)
      continue;
    FlowRow& kept = pairs.try_emplace(std::minmax(flow.source, flow.target), flow).first->second;
    if (flow.bytes > kept.bytes) kept = flow;
    hosts.insert({flow.source, flow.target});
  }
  if (hosts.size() < 3) return {};
  std::vector<links::FabricNode> nodes;
  nodes.reserve(hosts.size());
  for (const std::string& host : hosts) nodes.push_back({.host = host});
  links::Fabric fabric(std::move(nodes), link_rules());
  fabric.directed = false;
  // A link that is idle for most of a step holds nothing back, however slow it is.
  std::set<std::string> busy;
  for (const auto& [ends, flow] : pairs) {
    links::Timing timing{.source = fabric.place_of(ends.first),
                         .target = fabric.place_of(ends.second),
                         .bytes_per_s = flow.bytes_per_s,
                         .transfers = 2};
    fabric.add(timing);
    std::swap(timing.source, timing.target);
    fabric.add(timing);
    if (flow.bytes / flow.bytes_per_s > watch_threshold::kBusyFlow * flow.seconds)
      busy.insert({flow.source, flow.target});
  }
  fabric.settle();
  std::vector<record::Finding> findings = links::locate_faults(fabric);
  std::erase_if(findings, [&](const record::Finding& finding) {
    return finding.kind != "slow_link" ||
           std::ranges::any_of(finding.hosts, [&](const std::string& host) { return !busy.contains(host); });
  });
  return findings;
}

}  // namespace

record::Attributes link_thresholds() {
  return link_rules().all();
}

std::vector<record::Finding> slow_links(const record::RunRecord& record) {
  // A delivery rate is that of a moment, and a burst can make it many times too high. The time for which a
  // connection was busy holds its waits for acknowledgements too. So a host must be slow by both.
  auto flows = record::stored_rows<FlowRow>(record, kJobProbe, "flows");
  const std::vector<record::Finding> by_delivery = slow_by(flows);
  for (FlowRow& flow : flows) {
    // The kernel counts that time in ticks, so a fast link may show none.
    if (flow.busy_seconds > 0) flow.bytes_per_s = flow.bytes / flow.busy_seconds;
  }
  std::vector<record::Finding> findings = slow_by(flows);
  std::erase_if(findings, [&](const record::Finding& finding) {
    return std::ranges::count(by_delivery, finding.hosts, &record::Finding::hosts) == 0;
  });
  return findings;
}

}  // namespace stallmap::watch

#include "watch/judge/network.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/statistics.hpp"
#include "collectives/links/links.hpp"
#include "watch/judge/thresholds.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {
namespace {

links::Rules link_rules() {
  constexpr double kLoss = watch_threshold::kPassiveLinkLoss;
  return {.fail_loss = kLoss, .warn_loss = kLoss, .path_loss = kLoss};
}

/// The queue may also wait for the receiver, and the busy time for acknowledgements, so this takes the lesser.
/// A fast link may show none of either.
double share_sending(const FlowRow& flow) {
  const double queued = std::max(flow.queued_seconds / flow.seconds, watch_threshold::kLeastQueueShare);
  return std::max(std::min(flow.busy_seconds / flow.seconds, queued), 1 / static_cast<double>(flow.readings));
}

double rate_of(const FlowRow& flow) {
  return flow.bytes / flow.seconds / share_sending(flow);
}

/// Where something else sets the pace, a flow can trickle through with no queue. It then seems faster than any
/// link is, and the others slow.
bool transfers_set_the_pace(const attribution::Timeline& timeline) {
  double transfers = 0;
  double waits = 0;
  double whole = 0;
  for (std::size_t step = 0; step < timeline.steps.front().size(); ++step) {
    const auto of_ranks =
        base::each(timeline.steps, [&](const auto& own) { return own[step].reduce_wait_seconds; });
    transfers += std::ranges::min(of_ranks);
    waits += base::mean(of_ranks);
    whole += timeline.steps.front()[step].step_seconds;
  }
  return waits - transfers <= watch_threshold::kMostLateness * transfers &&
         transfers >= watch_threshold::kLeastTransferShare * whole;
}

/// Whether it is slow beside most of the flows that do not touch it. A link that is idle for most of a step
/// holds nothing back, and one that several flows share makes each of them slow.
bool stands_out(const std::string& host, const std::vector<FlowRow>& flows) {
  std::vector<double> others;
  const FlowRow* fastest = nullptr;
  double sent = 0;
  double received = 0;
  double longest = 0;
  for (const FlowRow& flow : flows) {
    if (flow.source != host && flow.target != host) {
      others.push_back(rate_of(flow));
      continue;
    }
    if (fastest == nullptr || rate_of(flow) > rate_of(*fastest)) fastest = &flow;
    (flow.source == host ? sent : received) += flow.bytes / flow.seconds;
    longest = std::max(longest, share_sending(flow));
  }
  if (fastest == nullptr || others.empty() || share_sending(*fastest) <= watch_threshold::kBusyFlow)
    return false;
  const double best = std::max(rate_of(*fastest), std::max(sent, received) / longest);
  return best <= (1 - watch_threshold::kPassiveLinkLoss) * base::low_median(others);
}

}  // namespace

record::Attributes link_thresholds() {
  return link_rules().all();
}

std::vector<record::Finding> slow_links(const record::RunRecord& record,
                                        const attribution::Timeline& timeline) {
  auto flows = record::stored_rows<FlowRow>(record, kJobProbe, "flows");
  std::erase_if(flows, [](const FlowRow& flow) {
    return flow.readings < watch_threshold::kLeastReadings || !(rate_of(flow) > 0) ||
           flow.source == flow.target;
  });
  // A ring sends one way round, so a pair's rate has to stand for both directions.
  std::map<std::pair<std::string, std::string>, const FlowRow*> pairs;
  std::set<std::string> hosts;
  for (const FlowRow& flow : flows) {
    const FlowRow*& kept = pairs[std::minmax(flow.source, flow.target)];
    if (kept == nullptr || flow.bytes > kept->bytes) kept = &flow;
    hosts.insert({flow.source, flow.target});
  }
  if (hosts.size() < 3 || !transfers_set_the_pace(timeline)) return {};
  std::vector<links::FabricNode> nodes;
  nodes.reserve(hosts.size());
  for (const std::string& host : hosts) nodes.push_back({.host = host});
  links::Fabric fabric(std::move(nodes), link_rules());
  fabric.directed = false;
  for (const auto& [ends, flow] : pairs) {
    links::Timing timing{.source = fabric.place_of(ends.first),
                         .target = fabric.place_of(ends.second),
                         .bytes_per_s = rate_of(*flow),
                         .transfers = 2};
    fabric.add(timing);
    std::swap(timing.source, timing.target);
    fabric.add(timing);
  }
  fabric.settle();
  std::vector<record::Finding> findings = links::locate_faults(fabric);
  std::erase_if(findings, [&](const record::Finding& finding) {
    return finding.kind != "slow_link" || !stands_out(finding.hosts.at(0), flows);
  });
  return findings;
}

}  // namespace stallmap::watch

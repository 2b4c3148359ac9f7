#include "validate/judge/flows.hpp"

#include <algorithm>

#include "base/host_list.hpp"
#include "record/inventory_rows.hpp"
#include "site/site.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {
namespace {

Fabric::Crossing crossing_of(const Fabric& fabric, const std::vector<const FlowRow*>& flows) {
  Fabric::Crossing crossing;
  crossing.alone = flows[0]->purpose == purpose::kUplinkAlone;
  double begin = INFINITY;
  double end = -begin;
  for (const FlowRow* flow : flows) {
    crossing.nodes.insert(crossing.nodes.end(), {fabric.place_of(flow->source), fabric.place_of(flow->target)});
    crossing.bytes_per_s += static_cast<double>(flow->bytes);
    begin = std::min(begin, flow->start_seconds);
    end = std::max(end, flow->start_seconds + flow->seconds);
  }
  crossing.bytes_per_s /= end - begin;
  return crossing;
}

}  // namespace

std::vector<FabricNode> fabric_nodes(const record::RunRecord& record,
                                     const std::vector<links::RailPortRow>& ports) {
  std::map<std::string, std::string> leaves = site::leaf_switches_of(record);
  std::map<std::string, std::string> models = record::models_of(record);
  const std::vector<std::string> listed = base::expand_hosts(record::text_of(record.settings, "changed"));
  const std::set<std::string> changed(listed.begin(), listed.end());
  std::vector<FabricNode> nodes;
  nodes.reserve(ports.size());
  for (const links::RailPortRow& port : ports) {
    nodes.push_back({.host = port.host,
                     .nic = port.nic,
                     .model = models[port.host],
                     .leaf = leaves[port.host],
                     .changed = changed.contains(port.host)});
  }
  return nodes;
}

links::Rules link_rules(const compare::Losses& losses) {
  return {.fail_loss = losses.fail,
          .warn_loss = losses.warn,
          .path_loss = losses.path,
          .uplink_loss = losses.uplink,
          .rail_loss = threshold::kRailWarnOfLoss * losses.path,
          .shared = record::Severity::fail};
}

void add_flows(Fabric& fabric, std::span<const FlowRow> round) {
  using Length = links::Timing::Length;
  std::map<std::array<std::size_t, 2>, std::vector<const FlowRow*>> by_leaves;
  const bool any_lost =
      std::ranges::any_of(round, [](const FlowRow& flow) { return std::isnan(flow.seconds); });
  for (const FlowRow& flow : round) {
    const std::string& why = flow.purpose;
    fabric.add_latency(fabric.place_of(flow.source), fabric.place_of(flow.target), flow.latency_seconds,
                       why == purpose::kLatency ? 1 : 0);
    if (why == purpose::kSizing || why == purpose::kLoad || why == purpose::kLatency) continue;
    // The others of its round then had more than their share of an uplink, or less of a load.
    const bool shares = why.starts_with(purpose::kUplink) || why.starts_with("leaf");
    if (std::isnan(flow.seconds) || (shares && any_lost)) continue;
    const links::Timing timing{.source = fabric.place_of(flow.source),
                               .target = fabric.place_of(flow.target),
                               .bytes_per_s = static_cast<double>(flow.bytes) / flow.seconds,
                               .alone = why.ends_with(purpose::kAlone),
                               .length = why == purpose::kAlone            ? Length::longer
                                         : why.starts_with(purpose::kPath) ? Length::brief
                                                                           : Length::usual};
    if (why.starts_with(purpose::kUplink)) {
      by_leaves[{fabric.leaf_of[timing.source], fabric.leaf_of[timing.target]}].push_back(&flow);
    } else if (why == purpose::kControl) {
      fabric.add_control(timing);
    } else if (why == purpose::kLeafIn || why == purpose::kLeafOut) {
      fabric.add_under_load(timing, why == purpose::kLeafIn);
    } else {
      fabric.add(timing);
    }
  }
  for (const auto& entry : by_leaves) fabric.add(crossing_of(fabric, entry.second));
}

}  // namespace stallmap::validate

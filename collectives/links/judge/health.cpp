#include "collectives/links/judge/health.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/links/judge/faults.hpp"
#include "collectives/links/rows.hpp"
#include "record/inventory_rows.hpp"
#include "record/record.hpp"

namespace stallmap::links {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
namespace word = link_word;

void add_ports_down(const std::vector<RailPortRow>& rail, std::vector<record::Finding>& findings) {
  std::vector<std::string> down;
  for (const RailPortRow& port : rail) {
    if (!record::is_up(port.state)) down.push_back(port.host);
  }
  if (down.empty()) return;
  // A port that most nodes do without is one that a few have in addition.
  const bool usual = 2 * down.size() <= rail.size();
  findings.push_back(
      {.kind = usual ? "unreachable" : "rail_incomplete",
       .severity = !usual                          ? Severity::info
                   : 2 * down.size() < rail.size() ? Severity::fail
                                                   : Severity::warn,
       .text = fmt::format("{} is down or absent on {}, and up on {}.", rail.front().nic, base::host_list(down),
                           base::counted(rail.size() - down.size(), "other node")),
       .hosts = usual ? down : std::vector<std::string>{},
       .device = rail.front().nic,
       .part = Part::link,
       .scope = usual ? Scope::device : Scope::rail,
       .figures = {{"down_nodes", static_cast<double>(down.size())},
                   {"up_nodes", static_cast<double>(rail.size() - down.size())}}});
}

void add_low_line_rates(const std::vector<RailPortRow>& rail, std::vector<record::Finding>& findings) {
  double highest = 0;
  for (const RailPortRow& port : rail) highest = std::fmax(highest, port.line_bytes_per_s);
  std::map<double, std::vector<std::string>> lower;
  for (const RailPortRow& port : rail) {
    if (record::is_up(port.state) && port.line_bytes_per_s < highest)
      lower[port.line_bytes_per_s].push_back(port.host);
  }
  for (const auto& [rate, hosts] : lower) {
    findings.push_back(
        {.kind = "low_line_rate",
         .severity = Severity::warn,
         .text = fmt::format("{} on {} came up at {:g} Gbit/s, and on other nodes at {:g}.", rail.front().nic,
                             base::host_list(hosts), rate * 8e-9, highest * 8e-9),
         .hosts = hosts,
         .device = rail.front().nic,
         .part = Part::link,
         .scope = Scope::device,
         .figures = {{"line_bytes_per_s", rate}, {"highest_line_bytes_per_s", highest}}});
  }
}

/// A rail whose switch is dead looks like ports that were never cabled.
void add_unused_ports(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  std::map<std::string, bool> up_somewhere;
  for (const record::PortRow& port : record::from_table<record::PortRow>(record.ports)) {
    if (is_rdma(port)) up_somewhere[name_of(port)] |= is_up(port);
  }
  std::vector<std::string> names;
  for (const auto& [name, up] : up_somewhere) {
    if (!up) names.push_back(name);
  }
  if (!names.empty())
    findings.push_back(
        {.kind = "ports_down",
         .severity = names.size() == up_somewhere.size() ? Severity::warn : Severity::info,
         .text = fmt::format("These RDMA ports are down on every node, and so were not tested: {}.",
                             base::join(names, ", ")),
         .part = Part::link,
         .scope = Scope::rail});
}

/// These also rise on a sound link, if it is full or its partner is sick.
bool blames_nobody(const std::string& counter) {
  const std::set<std::string> names{
      "port_xmit_wait",  "rp_cnp_handled",        "tcp_retransmissions", "rx_dropped",       "tx_dropped",
      "out_of_sequence", "local_ack_timeout_err", "packet_seq_err",      "roce_adp_retrans", "retrans_pkts"};
  return names.contains(counter);
}

void add_changes_of_state(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  for (const record::ProbeRecord& probe : record.probes) {
    if (probe.name == word::kRails) continue;
    for (const auto& use : record::from_table<PortUseRow>(probe.table("ports"))) {
      if (use.state_after != use.state_before)
        findings.push_back({.kind = "link_flapped",
                            .severity = Severity::fail,
                            .text = fmt::format("{} on {} went from {} to {} during the test.", use.nic,
                                                use.host, use.state_before, use.state_after),
                            .hosts = {use.host},
                            .device = use.nic,
                            .part = Part::link,
                            .scope = Scope::device});
    }
  }
}

void add_counters(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, std::int64_t>> rises;
  for (const record::ProbeRecord& probe : record.probes) {
    for (const auto& row : record::from_table<CounterRiseRow>(probe.table("counters")))
      rises[{row.host, row.nic}][row.counter] += row.increase;
  }
  std::map<std::pair<std::string, std::string>, std::ptrdiff_t> slow;
  for (auto at = findings.begin(); at != findings.end(); ++at) {
    if (at->kind == "slow_link") slow.try_emplace({at->hosts.front(), at->device}, at - findings.begin());
  }
  for (const auto& [port, counters] : rises) {
    std::vector<std::string> parts;
    std::map<std::string, double> figures;
    bool errors = false;
    for (const auto& [counter, increase] : counters) {
      parts.push_back(fmt::format("{} by {}", counter, increase));
      figures[counter + "_increase"] = static_cast<double>(increase);
      errors = errors || !blames_nobody(counter);
    }
    const auto named = slow.contains(port) ? findings.begin() + slow.at(port) : findings.end();
    if (named != findings.end()) {
      named->text += " Meanwhile its counters rose: " + base::join(parts, ", ") + ".";
      named->figures.insert(figures.begin(), figures.end());
    }
    const bool flapped = counters.contains("link_downed") || counters.contains("carrier_changes");
    if (!flapped && (!errors || named != findings.end())) continue;
    findings.push_back({.kind = flapped ? "link_flapped" : "link_errors",
                        .severity = flapped ? Severity::fail : Severity::warn,
                        .text = fmt::format("The counters of {} on {} rose during the test: {}.", port.second,
                                            port.first, base::join(parts, ", ")),
                        .hosts = {port.first},
                        .device = port.second,
                        .part = Part::link,
                        .scope = Scope::device,
                        .figures = figures});
  }
}

}  // namespace

void add_link_health(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  const auto rails = rows_by_rail<RailPortRow>(record, "ports");
  auto dead = rows_by_rail<DeadPathRow>(record, "dead_paths");
  for (const auto& [rail, ports] : rails) {
    add_ports_down(ports, findings);
    add_low_line_rates(ports, findings);
    std::map<std::string, std::int64_t> silences;
    for (const DeadPathRow& path : dead[rail]) {
      ++silences[path.source];
      ++silences[path.target];
    }
    std::set<std::string> heard;
    for (const RailPortRow& port : ports) {
      if (port.partners_asked > silences[port.host]) heard.insert(port.host);
    }
    add_unreachable(dead[rail], heard, ports.front().nic, Severity::warn, findings);
  }
  add_unused_ports(record, findings);
  add_changes_of_state(record, findings);
  add_counters(record, findings);
}

std::vector<std::string> unconfirmed_hosts(const record::ProbeRecord& probe) {
  std::vector<std::string> hosts;
  for (const auto& use : record::from_table<PortUseRow>(probe.table("ports"))) {
    const auto counted = [](std::int64_t by_port, std::int64_t by_probe) {
      return static_cast<double>(by_port) >= link_threshold::kConfirmed * static_cast<double>(by_probe);
    };
    if (!counted(use.counted_sent_bytes, use.sent_bytes) ||
        !counted(use.counted_received_bytes, use.received_bytes))
      hosts.push_back(use.host);
  }
  std::sort(hosts.begin(), hosts.end());
  return hosts;
}

}  // namespace stallmap::links

#include "collectives/links/judge/health.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/links/judge/faults.hpp"
#include "collectives/links/judge/ports.hpp"
#include "collectives/links/rows.hpp"
#include "record/inventory_rows.hpp"
#include "record/record.hpp"

namespace stallmap::links {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
namespace word = link_word;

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
      named->explain("Meanwhile its counters rose: " + base::join(parts, ", ") + ".");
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

void add_dead_paths(const std::vector<RailPortRow>& ports, const std::vector<DeadPathRow>& dead,
                    std::vector<record::Finding>& findings) {
  std::map<std::string, std::int64_t> silences;
  for (const DeadPathRow& path : dead) {
    ++silences[path.source];
    ++silences[path.target];
  }
  std::set<std::string> heard;
  std::map<std::string, std::string> names;
  for (const RailPortRow& port : ports) {
    if (port.partners_asked > silences[port.host]) heard.insert(port.host);
    names[port.host] = port.nic;
  }
  add_unreachable(dead, heard, usual_name(ports), Severity::warn, findings, names);
}

/// A port can also drop all for a while and stay up, as when the fault is in the switch.
void add_losses(const std::vector<RailPortRow>& ports, std::vector<LostTransferRow> lost,
                std::vector<record::Finding>& findings) {
  for (const RailPortRow& port : lost.empty() ? std::vector<RailPortRow>{} : ports) {
    const auto own = [&](const LostTransferRow& row) {
      return row.source == port.host || row.target == port.host;
    };
    std::set<std::string> ends;
    for (const LostTransferRow& row : lost) {
      if (own(row)) ends.insert({row.source, row.target});
    }
    const auto count = std::ranges::count_if(lost, own);
    const bool named = std::ranges::any_of(findings, [&](const record::Finding& finding) {
      return finding.severity == Severity::fail && finding.scope == Scope::device &&
             finding.device == port.nic && std::ranges::count(finding.hosts, port.host) > 0;
    });
    const bool common = count == std::ssize(lost) && count >= link_threshold::kLeastLosses &&
                        ends.size() > link_threshold::kLeastPartners;
    if (common && !named)
      findings.push_back({.kind = "link_flapped",
                          .severity = Severity::fail,
                          .text = fmt::format(
                              "{} on {} stopped carrying data {} times during the test, with several partners.",
                              port.nic, port.host, count),
                          .hosts = {port.host},
                          .device = port.nic,
                          .part = Part::link,
                          .scope = Scope::device,
                          .figures = {{"lost_transfers", static_cast<double>(count)}}});
    if (common || named) std::erase_if(lost, own);
  }
  if (lost.empty()) return;
  findings.push_back(
      {.kind = "lost_transfers",
       .severity = std::ssize(lost) >= link_threshold::kLeastLosses ? Severity::fail : Severity::warn,
       .text = fmt::format(
           "{} through {} stopped for seconds, the first between {} and {}, and no one port explains it.",
           base::counted(lost.size(), "transfer"), usual_name(ports), lost[0].source, lost[0].target),
       .device = usual_name(ports),
       .part = Part::network,
       .scope = Scope::rail,
       .figures = {{"lost_transfers", static_cast<double>(lost.size())}}});
  findings.back().explain("Look at the switches between them.");
}

/// A port that goes down changes its state, counts that, falls silent and is slow. It has one fault.
void keep_the_flap_alone(std::vector<record::Finding>& findings) {
  std::map<std::pair<std::string, std::string>, const record::Finding*> flaps;
  for (const record::Finding& finding : findings) {
    if (finding.kind == "link_flapped") flaps.try_emplace({finding.hosts.at(0), finding.device}, &finding);
  }
  std::vector<record::Finding> kept;
  for (const record::Finding& finding : findings) {
    record::Finding own = finding;
    const bool of_port = finding.scope == Scope::device && finding.part == Part::link;
    std::erase_if(own.hosts, [&](const std::string& host) {
      const auto flap = flaps.find({host, finding.device});
      return of_port && flap != flaps.end() && flap->second != &finding && finding.kind != "miscabled";
    });
    if (!own.hosts.empty() || finding.hosts.empty()) kept.push_back(std::move(own));
  }
  findings = std::move(kept);
}

}  // namespace

void add_link_health(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  const auto rails = rows_by_rail<RailPortRow>(record, "ports");
  auto dead = rows_by_rail<DeadPathRow>(record, "dead_paths");
  auto lost = rows_by_rail<LostTransferRow>(record, "lost");
  add_port_states(record, findings);
  add_gpudirect_faults(record, findings);
  for (const auto& [rail, ports] : rails) add_dead_paths(ports, dead[rail], findings);
  add_changes_of_state(record, findings);
  add_counters(record, findings);
  for (const auto& [rail, ports] : rails) add_losses(ports, lost[rail], findings);
  keep_the_flap_alone(findings);
  add_pci_addresses(record, findings);
}

std::vector<std::string> unconfirmed_hosts(const record::ProbeRecord& probe) {
  std::vector<std::string> hosts;
  if (record::number_of(probe.parameters, "needs_counters") == 0) return hosts;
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

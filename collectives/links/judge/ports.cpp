#include "collectives/links/judge/ports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "record/inventory_rows.hpp"

namespace stallmap::links {
namespace {

using record::Part;
using record::Scope;
using record::Severity;

std::string down_sentence(const std::string& nic, const std::string& state, const std::string& address,
                          const std::vector<std::string>& hosts, std::size_t up) {
  const std::string what = state != "absent" ? nic + " is down on"
                           : address.empty() ? nic + " is down or absent on"
                                             : "The card of " + nic + " is missing from";
  return fmt::format("{} {}, and up on {}.", what, base::host_list(hosts),
                     up == 0 ? "no node" : base::counted(up, "other node"));
}

/// `rail` has the ports of like nodes.
void add_ports_down(const std::vector<RailPortRow>& rail, const std::set<std::string>& changed,
                    std::vector<record::Finding>& findings) {
  std::map<std::array<std::string, 3>, std::vector<std::string>> down;  // by name, state and address
  std::size_t up = 0;
  std::size_t absent = 0;
  bool only_changed = !changed.empty();
  for (const RailPortRow& port : rail) {
    up += record::is_up(port.state) ? 1 : 0;
    absent += port.state == "absent" ? 1 : 0;
    if (record::is_up(port.state)) continue;
    down[{port.nic, port.state, port.pci_address}].push_back(port.host);
    only_changed = only_changed && changed.contains(port.host);
  }
  if (absent == rail.size()) return;
  // A port that most nodes do without may be one that a few have in addition, unless those others were touched.
  const bool usual = up > 0 && (2 * up >= rail.size() || only_changed);
  const bool certain = usual && (2 * absent < rail.size() || only_changed || rail.front().rdma == 1);
  for (const auto& [port, hosts] : down) {
    const auto& [nic, state, address] = port;
    findings.push_back(
        {.kind = usual ? "unreachable" : "rail_incomplete",
         .severity = certain            ? Severity::fail
                     : usual || up == 0 ? Severity::warn
                                        : Severity::info,
         .text = down_sentence(state == "absent" ? usual_name(rail) : nic, state, address, hosts, up),
         .hosts = usual ? hosts : std::vector<std::string>{},
         .device = nic,
         .part = Part::link,
         .scope = usual ? Scope::device : Scope::rail,
         .figures = {{"down_nodes", static_cast<double>(hosts.size())},
                     {"up_nodes", static_cast<double>(up)}}});
  }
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
         .text = fmt::format("{} on {} came up at {:g} Gbit/s, and on other nodes at {:g}.", usual_name(rail),
                             base::host_list(hosts), rate * 8e-9, highest * 8e-9),
         .hosts = hosts,
         .device = usual_name(rail),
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

/// The test goes round it, by link-local addresses. NCCL does not.
void add_confusable(const std::vector<RailPortRow>& ports, std::vector<record::Finding>& findings) {
  std::set<std::string> names;
  bool rdma = false;
  for (const RailPortRow& port : ports) {
    if (port.confusable == 1) names.insert(port.nic);
    rdma = rdma || (port.confusable == 1 && port.rdma == 1);
  }
  if (names.empty()) return;
  findings.push_back(
      {.kind = "shared_subnet",
       .severity = rdma ? Severity::warn : Severity::info,
       .text =
           fmt::format("Ports in one subnet may answer for each other, so a job's IPv4 traffic can arrive at "
                       "the wrong one: {}. net.ipv4.conf.all.arp_ignore=1 stops that.",
                       base::join({names.begin(), names.end()}, ", ")),
       .part = Part::settings,
       .scope = Scope::job});
}

}  // namespace

void add_port_states(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  const std::vector<std::string> changed = base::expand_hosts(record::text_of(record.settings, "changed"));
  std::map<std::string, std::string> models = record::models_of(record);
  for (const auto& [rail, ports] : rows_by_rail<RailPortRow>(record, "ports")) {
    // A node of another model may lack a card by design. One that has the card is like all that do.
    std::set<std::string> equipped;
    for (const RailPortRow& port : ports) {
      if (port.state != "absent") equipped.insert(models[port.host]);
    }
    std::vector<RailPortRow> like = ports;
    std::erase_if(like, [&](const RailPortRow& port) { return !equipped.contains(models[port.host]); });
    add_ports_down(like, {changed.begin(), changed.end()}, findings);
    add_low_line_rates(ports, findings);
  }
  add_unused_ports(record, findings);
  add_confusable(record::stored_rows<RailPortRow>(record, link_word::kRails, "ports"), findings);
}

std::map<std::string, std::string> problems_on(const record::RunRecord& record, std::int64_t rail,
                                               const std::string& memory) {
  std::map<std::string, std::string> problems;
  for (const auto& row : record::stored_rows<OpenedPortRow>(record, link_word::kRails, "opened")) {
    if (row.rail == rail && row.memory == memory && !row.problem.empty()) problems[row.host] = row.problem;
  }
  return problems;
}

void add_gpudirect_faults(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  std::map<std::string, std::string> models = record::models_of(record);
  std::map<std::string, std::pair<std::string, std::vector<std::string>>>
      faults;  // by host: the problem, and the ports
  auto opened = rows_by_rail<OpenedPortRow>(record, "opened");
  for (const auto& [rail, ports] : rows_by_rail<RailPortRow>(record, "ports")) {
    std::map<std::string, int> balance;
    for (const OpenedPortRow& row : opened[rail])
      balance[models[row.host]] += row.memory != link_word::kGpuDirect ? 0 : row.problem.empty() ? 1 : -1;
    const auto from_host = problems_on(record, rail, link_word::kHost);
    for (const auto& [host, problem] : problems_on(record, rail, link_word::kGpuDirect)) {
      if (from_host.contains(host) || balance[models[host]] < 0) continue;
      faults[host].first = problem;
      faults[host].second.push_back(std::ranges::find(ports, host, &RailPortRow::host)->nic);
    }
  }
  for (const auto& [host, fault] : faults) {
    const auto& [problem, nics] = fault;
    findings.push_back(
        {.kind = "gpudirect_off",
         .severity = Severity::fail,
         .text = fmt::format("GPUDirect RDMA works on similar nodes, and not through {} on {}: {}.",
                             base::join(nics, ", "), host, problem),
         .hosts = {host},
         .device = nics.size() == 1 ? nics[0] : "",
         .part = Part::settings,
         .scope = nics.size() == 1 ? Scope::device : Scope::host});
  }
}

void add_pci_addresses(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  std::map<std::pair<std::string, std::string>, std::string> addresses;
  for (const auto& port : record::stored_rows<RailPortRow>(record, link_word::kRails, "ports"))
    addresses[{port.host, port.nic}] = port.pci_address;
  for (record::Finding& finding : findings) {
    if (finding.scope != Scope::device || !finding.pci_address.empty()) continue;
    std::set<std::string> own;
    for (const std::string& host : finding.hosts) own.insert(addresses[{host, finding.device}]);
    if (own.size() != 1 || own.begin()->empty()) continue;
    finding.pci_address = *own.begin();
    finding.explain(fmt::format("Its PCI address is {}.", finding.pci_address));
  }
}

}  // namespace stallmap::links

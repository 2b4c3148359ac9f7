#include "collectives/links/rail_plan.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace stallmap::links {
namespace {

using Nic = NodeNics::Nic;
/// By node, then rail. Null where the node lacks the port.
using Grid = std::vector<std::vector<const Nic*>>;

Grid match_ports(const std::vector<NodeNics>& nodes, const std::vector<std::string>& named) {
  std::vector<record::PortRow> ports;
  std::size_t with_rdma = 0;
  for (const NodeNics& node : nodes) {
    for (const Nic& nic : node.nics) ports.push_back(nic.port);
    with_rdma +=
        std::any_of(node.nics.begin(), node.nics.end(), [](const Nic& nic) { return is_rdma(nic.port); }) ? 1
                                                                                                          : 0;
  }
  const std::optional<std::string> link_layer = with_rdma >= 2 ? main_link_layer(ports) : std::nullopt;
  Grid grid;
  std::map<std::string, std::size_t> places;
  std::size_t most = 0;
  for (const NodeNics& node : nodes) {
    auto& own = grid.emplace_back();
    for (const Nic& nic : node.nics) {
      if (!is_wanted(nic.port, named, link_layer)) continue;
      own.push_back(&nic);
      places[name_of(nic.port)];
    }
    most = std::max(most, own.size());
  }
  std::size_t next = 0;
  for (auto& entry : places) entry.second = next++;
  for (auto& own : grid) {
    std::vector<const Nic*> by_rail(most);
    for (std::size_t place = 0; place < own.size(); ++place)
      by_rail[places.size() == most ? places[name_of(own[place]->port)] : place] = own[place];
    own = std::move(by_rail);
  }
  return grid;
}

std::size_t shared_bridges(const std::string& one, const std::string& other) {
  const auto first = base::split(one, '/');
  const auto second = base::split(other, '/');
  return one.empty() ? 0 : static_cast<std::size_t>(std::ranges::mismatch(first, second).in1 - first.begin());
}

/// A process can pin NCCL to one NIC only. The nearest GPUs and NICs are paired first.
void give_out_gpus(const NodeNics& node, const std::vector<std::pair<RailPortRow*, const Nic*>>& ports) {
  std::vector<std::tuple<std::size_t, RailPortRow*, int>> pairs;
  for (const auto& [row, nic] : ports) {
    for (const auto& driver : node.ranks)
      pairs.emplace_back(shared_bridges(nic->bridges, driver.gpu_bridges), row, driver.rank);
  }
  std::stable_sort(pairs.begin(), pairs.end(),
                   [](const auto& one, const auto& other) { return std::get<0>(one) > std::get<0>(other); });
  std::set<int> taken;
  for (const auto& [shared, row, rank] : pairs) {
    if (row->gpu_rank < 0 && taken.insert(rank).second) row->gpu_rank = rank;
  }
}

int host_driver(const NodeNics& node, const RailPortRow& row) {
  const auto pinned_to = [&](const std::string& nic) {
    return std::find_if(node.ranks.begin(), node.ranks.end(),
                        [&](const auto& driver) { return driver.mpi_pin == nic; });
  };
  if (const auto driver = pinned_to(row.nic); driver != node.ranks.end()) return driver->rank;
  // An unpinned rank may happen to use the port. Its counters will say.
  return row.rdma == 1 && pinned_to("") == node.ranks.end()
             ? -1
             : node.ranks[static_cast<std::size_t>(row.rail) % node.ranks.size()].rank;
}

/// `nics` has the port of each row, or null where it is not up.
void choose_drivers(const std::vector<NodeNics>& nodes, const std::vector<const Nic*>& nics, bool gpus,
                    std::vector<RailPortRow>& rows) {
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    std::vector<std::pair<RailPortRow*, const Nic*>> usable;
    for (std::size_t row = node; row < rows.size(); row += nodes.size()) {
      if (nics[row] == nullptr) continue;
      usable.emplace_back(&rows[row], nics[row]);
      rows[row].host_rank = host_driver(nodes[node], rows[row]);
    }
    if (gpus) give_out_gpus(nodes[node], usable);
  }
}

}  // namespace

std::optional<std::string> main_link_layer(const std::vector<record::PortRow>& ports) {
  std::map<std::string, int> counts;
  for (const record::PortRow& port : ports) {
    if (is_rdma(port) && is_up(port)) ++counts[port.link_layer];
  }
  // InfiniBand wins a tie with Ethernet.
  const auto most = std::max_element(counts.rbegin(), counts.rend(), [](const auto& one, const auto& other) {
    return one.second < other.second;
  });
  return counts.empty() ? std::nullopt : std::optional(most->first);
}

bool is_wanted(const record::PortRow& port, const std::vector<std::string>& named,
               const std::optional<std::string>& link_layer) {
  if (named.empty()) return link_layer ? is_rdma(port) && port.link_layer == *link_layer : !is_rdma(port);
  return std::any_of(named.begin(), named.end(),
                     [&](const std::string& name) { return name == port.device || name == name_of(port); });
}

std::vector<RailPortRow> plan_rails(const std::vector<NodeNics>& nodes, const std::vector<std::string>& named,
                                    bool gpus) {
  const Grid grid = match_ports(nodes, named);
  std::vector<RailPortRow> rows;
  std::vector<const Nic*> nics;
  for (std::size_t place = 0; !grid.empty() && place < grid.front().size(); ++place) {
    const auto up = [&](const auto& own) { return own[place] != nullptr && is_up(own[place]->port); };
    if (std::count_if(grid.begin(), grid.end(), up) < (nodes.size() == 2 ? 1 : 2)) continue;
    const record::PortRow& usual = (*std::find_if(grid.begin(), grid.end(), up))[place]->port;
    const auto rail = static_cast<std::int64_t>(rows.size() / nodes.size());
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      const Nic* nic = grid[node][place];
      const record::PortRow& port = nic != nullptr ? nic->port : usual;
      rows.push_back({.rail = rail,
                      .host = nodes[node].host,
                      .nic = name_of(port),
                      .rdma = is_rdma(port) ? 1 : 0,
                      .state = nic != nullptr ? port.state : "absent",
                      .line_bytes_per_s = nic != nullptr ? port.bytes_per_s : NAN});
      nics.push_back(up(grid[node]) ? nic : nullptr);
    }
  }
  choose_drivers(nodes, nics, gpus, rows);
  return rows;
}

}  // namespace stallmap::links

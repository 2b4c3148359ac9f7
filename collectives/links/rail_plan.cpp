#include "collectives/links/rail_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace stallmap::links {
namespace {

using Nic = NodeNics::Nic;
/// Where a port is in its node: its PCI address or else its name, in an order that puts eth2 before eth10.
using Slot = std::tuple<std::size_t, std::string, std::int64_t>;

struct Member {
  const NodeNics* node;
  PortChoice choice;
  std::map<Slot, const Nic*> slots{};  ///< of the ports that could be chosen
  std::size_t layout = 0;
};

/// Nodes that are built alike. Some may lack a card.
struct Layout {
  std::map<Slot, const Nic*> slots;  ///< of the member with most
  std::vector<std::vector<Slot>> rails{};
  const NodeNics* model = nullptr;
};

void find_slots(Member& member, bool fabric, bool by_address) {
  member.slots.clear();
  for (const Nic& nic : member.node->nics) {
    const bool chosen = std::ranges::count(member.choice.ports, &nic) > 0;
    if (!chosen && (is_fabric_port(nic.port) != fabric || nic.port.virtual_function == 1)) continue;
    const std::string& key = by_address && is_rdma(nic.port) && !nic.port.pci_address.empty()
                                 ? nic.port.pci_address
                                 : nic.port.device;
    member.slots[{key.size(), key, nic.port.port}] = &nic;
  }
}

std::vector<Layout> find_layouts(std::vector<Member>& members) {
  std::vector<Member*> fullest;
  fullest.reserve(members.size());
  for (Member& member : members) fullest.push_back(&member);
  std::ranges::stable_sort(fullest, std::greater(), [](const Member* member) { return member->slots.size(); });
  std::vector<Layout> layouts;
  for (Member* member : fullest) {
    const auto found = std::ranges::find_if(layouts, [&](const Layout& layout) {
      return std::ranges::all_of(member->slots,
                                 [&](const auto& entry) { return layout.slots.contains(entry.first); });
    });
    member->layout = static_cast<std::size_t>(found - layouts.begin());
    if (found == layouts.end()) layouts.push_back({.slots = member->slots, .model = member->node});
  }
  return layouts;
}

/// Those that have the port up decide, so that a sick node can neither hide a rail nor add one.
bool is_rail(const Slot& slot, const Layout& layout, const std::vector<const Member*>& members) {
  std::array<int, 2> balance{};  // of those where it is down, and up
  std::size_t up = 0;
  for (const Member* member : members) {
    const auto found = member->slots.find(slot);
    if (found == member->slots.end()) continue;
    const int weight = member->slots.size() == layout.slots.size() ? 4 : 3;
    const bool chosen = std::ranges::count(member->choice.ports, found->second) > 0;
    balance.at(is_up(found->second->port) ? 1 : 0) += chosen ? weight : -weight;
    up += is_up(found->second->port) ? 1 : 0;
  }
  return balance.at(up > 0 ? 1 : 0) >= 0;
}

/// NCCL gives each GPU the nearest of libfabric's ports, and no setting ties it to one.
void join_by_gpu(Layout& layout) {
  const std::vector<NodeNics::Gpu>& gpus = layout.model->gpus;
  if (gpus.empty() || layout.rails.empty() || layout.slots.at(layout.rails[0][0])->port.fabric.empty()) return;
  const std::size_t share = base::divide_up(layout.rails.size(), gpus.size());
  std::vector<std::vector<Slot>> joined(gpus.size());
  for (const std::vector<Slot>& rail : layout.rails) {
    const auto nearest = std::ranges::max_element(gpus, {}, [&](const NodeNics::Gpu& gpu) {
      return std::pair(closeness(layout.slots.at(rail[0])->place, gpu.place),
                       joined[static_cast<std::size_t>(&gpu - gpus.data())].size() < share);
    });
    joined[static_cast<std::size_t>(nearest - gpus.begin())].push_back(rail[0]);
  }
  std::erase_if(joined, [](const std::vector<Slot>& rail) { return rail.empty(); });
  layout.rails = joined;
}

struct Seat {
  RailPortRow row;
  const Nic* nic = nullptr;  ///< null unless it is up
};

/// Where the node lacks a card, the row names it as the other nodes do, unless that name has passed to another.
Seat seat_of(const Member& member, const Layout& layout, const std::vector<Slot>& slots) {
  Seat seat{{.host = member.node->host, .line_bytes_per_s = 0}};
  RailPortRow& row = seat.row;
  std::vector<std::string> names;
  for (const Slot& slot : slots) {
    const auto found = member.slots.find(slot);
    const bool absent = found == member.slots.end();
    const Nic& nic = absent ? *layout.slots.at(slot) : *found->second;
    const bool taken = absent && std::ranges::any_of(member.node->nics, [&](const Nic& other) {
                         return name_of(other.port) == name_of(nic.port);
                       });
    names.push_back(taken && !nic.port.pci_address.empty() ? nic.port.pci_address : name_of(nic.port));
    row.line_bytes_per_s += absent ? NAN : nic.port.bytes_per_s;
    row.confusable = nic.confusable && !absent ? 1 : 0;
    // The first port that is not up speaks for all.
    if (!row.state.empty() && (!record::is_up(row.state) || (!absent && is_up(nic.port)))) continue;
    row.state = absent ? "absent" : nic.port.state;
    row.rdma = is_fabric_port(nic.port) ? 1 : 0;
    row.pci_address = nic.port.pci_address;
    row.fabric = nic.port.fabric;
    row.numa_node = nic.place.numa_node;
    seat.nic = record::is_up(row.state) ? &nic : nullptr;
  }
  row.nic = base::join(names, "+");
  return seat;
}

/// A process can pin NCCL to one NIC only, so the nearest GPUs and NICs are paired first. Verbs has no such
/// limit.
void choose_drivers(const NodeNics& node, const std::vector<Seat*>& seats) {
  std::vector<std::tuple<int, RailPortRow*, const NodeNics::Driver*>> pairs;
  for (Seat* seat : seats) {
    seat->row.host_rank = node.ranks[static_cast<std::size_t>(seat->row.rail) % node.ranks.size()].rank;
    for (const NodeNics::Driver& driver : node.ranks) {
      if (!driver.gpu.pci_address.empty())
        pairs.emplace_back(closeness(seat->nic->place, driver.gpu.place), &seat->row, &driver);
    }
  }
  std::ranges::stable_sort(pairs, std::greater(), [](const auto& pair) { return std::get<0>(pair); });
  std::set<int> taken;
  for (const auto& [score, row, driver] : pairs) {
    if (row->gpu_rank < 0 && taken.insert(driver->rank).second) row->gpu_rank = driver->rank;
  }
  std::map<std::string, int> uses;
  for (Seat* seat : seats) {
    const auto fitness = [&](const NodeNics::Gpu& gpu) {
      return std::pair(closeness(seat->nic->place, gpu.place), -uses[gpu.pci_address]);
    };
    const auto any = std::ranges::max_element(node.gpus, {}, fitness);
    const NodeNics::Driver& own =
        *std::ranges::max_element(node.ranks, {}, [&](const auto& driver) { return fitness(driver.gpu); });
    // From a GPU that is further away than another, a sound port would look slow.
    const bool near = !own.gpu.pci_address.empty() &&
                      (any == node.gpus.end() || fitness(own.gpu).first >= fitness(*any).first);
    if (near) seat->row.gpudirect_rank = own.rank;
    if (near && seat->row.rdma == 1) seat->row.host_rank = own.rank;
    if (!near && !seat->row.fabric.empty()) seat->row.gpu_rank = -1;
    seat->row.gpu_pci_address = near ? own.gpu.pci_address : any != node.gpus.end() ? any->pci_address : "";
    ++uses[seat->row.gpu_pci_address];
  }
}

std::vector<Layout> lay_out(std::vector<Member>& members, bool fabric) {
  std::vector<Layout> layouts;
  // Virtual machines can each have PCI addresses of their own.
  for (const bool by_address : {true, false}) {
    for (Member& member : members) find_slots(member, fabric, by_address);
    layouts = find_layouts(members);
    if (layouts.size() < members.size() || members.size() == 1) break;
  }
  std::vector<std::vector<const Member*>> by_layout(layouts.size());
  for (const Member& member : members) by_layout[member.layout].push_back(&member);
  for (std::size_t place = 0; place < layouts.size(); ++place) {
    Layout& layout = layouts[place];
    for (const auto& entry : layout.slots) {
      if (is_rail(entry.first, layout, by_layout[place])) layout.rails.push_back({entry.first});
    }
    join_by_gpu(layout);
  }
  return layouts;
}

/// Each node's seat on the rail of that place. None if it is a plain port that only one node of many has.
std::vector<Seat> seats_on(std::size_t place, const std::vector<Member>& members,
                           const std::vector<Layout>& layouts) {
  const Layout& widest =
      *std::ranges::max_element(layouts, {}, [](const Layout& layout) { return layout.rails.size(); });
  std::vector<Seat> seats;
  for (const Member& member : members) {
    const Layout& own = layouts[member.layout];
    seats.push_back(place < own.rails.size() ? seat_of(member, own, own.rails[place])
                                             : seat_of({member.node, {}}, widest, widest.rails[place]));
  }
  const auto up = std::ranges::count_if(seats, [](const Seat& seat) { return seat.nic != nullptr; });
  if (seats[0].row.rdma == 0 && up < (members.size() > 2 ? 2 : 1)) seats.clear();
  return seats;
}

}  // namespace

RailPlan plan_rails(const std::vector<NodeNics>& nodes, const std::vector<std::string>& named) {
  if (nodes.empty()) return {};
  const auto count_nodes = [&](const auto& has) {
    return static_cast<std::size_t>(std::ranges::count_if(
        nodes, [&](const NodeNics& node) { return std::ranges::any_of(node.nics, has); }));
  };
  const bool fabric =
      count_nodes([](const Nic& nic) { return is_fabric_port(nic.port); }) >=
          std::min<std::size_t>(nodes.size(), 2) &&
      count_nodes([](const Nic& nic) { return is_fabric_port(nic.port) && is_up(nic.port); }) > 0;
  std::vector<Member> members;
  members.reserve(nodes.size());
  for (const NodeNics& node : nodes) members.push_back({&node, choose_ports(node, named, fabric)});
  const std::vector<Layout> layouts = lay_out(members, fabric);
  std::size_t most = 0;
  for (const Layout& layout : layouts) most = std::max(most, layout.rails.size());
  std::vector<std::vector<Seat>> rails;
  for (std::size_t place = 0; place < most; ++place) {
    std::vector<Seat> seats = seats_on(place, members, layouts);
    for (Seat& seat : seats) seat.row.rail = std::ssize(rails);
    if (!seats.empty()) rails.push_back(std::move(seats));
  }
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    std::vector<Seat*> usable;
    for (std::vector<Seat>& rail : rails) {
      if (rail[node].nic != nullptr) usable.push_back(&rail[node]);
    }
    choose_drivers(nodes[node], usable);
  }
  // A node that has all its ports up gives the reasons best.
  const Member& fullest =
      *std::ranges::max_element(members, {}, [](const Member& member) { return member.choice.ports.size(); });
  RailPlan plan{.ports = {}, .reason = base::join(fullest.choice.reasons, "; ")};
  for (const std::vector<Seat>& rail : rails) {
    for (const Seat& seat : rail) plan.ports.push_back(seat.row);
  }
  return plan;
}

}  // namespace stallmap::links

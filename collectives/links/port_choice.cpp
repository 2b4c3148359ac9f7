#include "collectives/links/port_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "base/text.hpp"

namespace stallmap::links {
namespace {

using Nic = NodeNics::Nic;

/// The root complex and one root port, below which only a switch can hold two devices.
constexpr int kOnOneSwitch = 4;

bool share_a_switch(const device::PciPlace& one, const device::PciPlace& other) {
  return closeness(one, other) >= kOnOneSwitch;
}

/// What ports of one fabric have in common. Two subnet managers can have one address.
auto fabric_kind(const record::PortRow& port) {
  return std::tuple(port.link_layer, port.sm_lid, std::fmax(port.bytes_per_s, 0));
}

class Chooser {
 public:
  Chooser(const NodeNics& node, bool fabric) : node_(&node) {
    for (const Nic& nic : node.nics) {
      if (is_fabric_port(nic.port) == fabric) choice.ports.push_back(&nic);
    }
  }

  /// Returns whether the list names the ports one by one, and so settles the choice. As in NCCL, ^ turns the
  /// list round, and without = a name is a prefix.
  bool follow_site() {
    std::string_view list = base::trim(node_->site_ports);
    const auto take = [&](char mark) { return list.starts_with(mark) && (list.remove_prefix(1), true); };
    const bool inverted = take('^');
    const bool exact = take('=');
    std::vector<std::string> names = base::split(list, ',');
    std::erase(names, "");
    const auto listed = [&](const Nic* nic) {
      return is_rdma(nic->port) && nic->port.fabric.empty() &&
             inverted != std::ranges::any_of(names, [&](const std::string& name) {
               const std::vector<std::string> parts = base::split(base::trim(name), ':');
               return (exact ? nic->port.device == parts.at(0) : nic->port.device.starts_with(parts.at(0))) &&
                      (parts.size() == 1 || parts[1] == std::to_string(nic->port.port));
             });
    };
    const auto count = std::ranges::count_if(choice.ports, listed);
    if (!names.empty() && count == 0)
      choice.reasons.emplace_back("NCCL_IB_HCA is ignored, since it leaves none of them");
    if (names.empty() || count == 0) return false;
    keep(listed, "not in NCCL_IB_HCA");
    return !inverted && (exact || names.size() > 1 || count == 1);
  }

  void follow_signs() {
    keep_if_any_is_up([](const Nic* nic) { return nic->port.virtual_function != 1; }, "virtual functions");
    const auto served = std::ranges::count_if(node_->gpus, [&](const NodeNics::Gpu& gpu) {
      return std::ranges::any_of(choice.ports,
                                 [&](const Nic* nic) { return share_a_switch(nic->place, gpu.place); });
    });
    by_gpus_ =
        2 * served > std::ssize(node_->gpus) &&
        keep_if_any_is_up([&](const Nic* nic) { return gpus_beside(nic) > 0; }, "on no GPU's PCIe switch");
    keep_the_main_fabric();
    keep([&](const Nic* nic) { return is_up(nic->port) || nic->addressed || is_needed(nic, any_up); },
         "down, and not shown to be in use");
  }

  PortChoice choice;

 private:
  using Test = std::function<bool(const Nic*)>;
  static bool any_up(const Nic* nic) { return is_up(nic->port); }

  void keep(const Test& wanted, const char* else_why) {
    std::vector<const Nic*> kept;
    std::vector<std::string> others;
    for (const Nic* nic : choice.ports)
      wanted(nic) ? kept.push_back(nic) : others.push_back(name_of(nic->port));
    choice.ports = kept;
    if (!others.empty())
      choice.reasons.push_back(fmt::format("left out as {}: {}", else_why, base::join(others, ", ")));
  }

  bool keep_if_any_is_up(const Test& wanted, const char* else_why) {
    const bool any =
        std::ranges::any_of(choice.ports, [&](const Nic* nic) { return any_up(nic) && wanted(nic); });
    if (any) keep(wanted, else_why);
    return any;
  }

  [[nodiscard]] std::ptrdiff_t gpus_beside(const Nic* nic) const {
    return std::ranges::count_if(
        node_->gpus, [&](const NodeNics::Gpu& gpu) { return share_a_switch(nic->place, gpu.place); });
  }

  /// Whether the GPUs on its switch have too few ports that are `good`. A card's second port is often spare.
  [[nodiscard]] bool is_needed(const Nic* nic, const Test& good) const {
    const auto card = [](const Nic* own) {
      return own->port.pci_address.substr(0, own->port.pci_address.rfind('.'));
    };
    return by_gpus_ &&
           std::ranges::none_of(choice.ports,
                                [&](const Nic* other) { return good(other) && card(other) == card(nic); }) &&
           std::ranges::count_if(choice.ports, [&](const Nic* other) {
             return good(other) && share_a_switch(other->place, nic->place);
           }) < gpus_beside(nic);
  }

  void keep_the_main_fabric() {
    // By kind: what its ports can carry together, and how many they are. InfiniBand wins a tie with Ethernet.
    std::map<decltype(fabric_kind({})), std::tuple<double, int, bool>> kinds;
    for (const Nic* nic : choice.ports) {
      if (!is_up(nic->port)) continue;
      auto& [capacity, count, infiniband] = kinds[fabric_kind(nic->port)];
      capacity += std::fmax(nic->port.bytes_per_s, 0);
      ++count;
      infiniband = nic->port.link_layer == "InfiniBand";
    }
    if (kinds.empty()) return;
    const auto best = std::ranges::max_element(kinds, {}, [](const auto& entry) { return entry.second; });
    // Rails can be fabrics of their own, and those are equals.
    const Test usual = [&](const Nic* nic) {
      if (!is_up(nic->port)) return false;
      const auto& own = kinds.at(fabric_kind(nic->port));
      // Under the usual subnet manager, one slow port or several at half the rate have a fault, and are on no
      // other fabric.
      const bool degraded = std::get<1>(own) == 1 || 2 * nic->port.bytes_per_s >= std::get<2>(best->first);
      return own == best->second ||
             (nic->port.sm_lid > 0 && nic->port.sm_lid == std::get<1>(best->first) && degraded);
    };
    keep(
        [&](const Nic* nic) {
          return !is_up(nic->port) || usual(nic) ||
                 (nic->port.link_layer == std::get<0>(best->first) && is_needed(nic, usual));
        },
        "on another fabric than the main one, by link layer, subnet manager or rate");
  }

  const NodeNics* node_;
  bool by_gpus_ = false;
};

}  // namespace

bool is_named(const record::PortRow& port, const std::string& name) {
  return name == port.device || name == name_of(port);
}

int closeness(const device::PciPlace& one, const device::PciPlace& other) {
  const auto first = base::split(one.bridges, '/');
  const auto second = base::split(other.bridges, '/');
  const auto shared = one.bridges.empty() ? 0 : std::ranges::mismatch(first, second).in1 - first.begin();
  return 2 * static_cast<int>(shared) + (one.numa_node >= 0 && one.numa_node == other.numa_node ? 1 : 0);
}

PortChoice choose_ports(const NodeNics& node, const std::vector<std::string>& named, bool fabric) {
  if (!named.empty()) {
    PortChoice choice{{}, {"those that --nics names"}};
    for (const Nic& nic : node.nics) {
      if (std::ranges::any_of(named, [&](const std::string& name) { return is_named(nic.port, name); }))
        choice.ports.push_back(&nic);
    }
    return choice;
  }
  Chooser chooser(node, fabric);
  const bool settled = fabric && chooser.follow_site();
  if (fabric && !settled) chooser.follow_signs();
  std::vector<std::string>& reasons = chooser.choice.reasons;
  reasons.insert(reasons.begin(), settled  ? "those that NCCL_IB_HCA names"
                                  : fabric ? "the RDMA ports"
                                           : "the Ethernet ports that have an IPv4 address");
  return chooser.choice;
}

}  // namespace stallmap::links

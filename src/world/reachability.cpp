#include "world/reachability.hpp"

#include <ifaddrs.h>

#include <algorithm>
#include <map>
#include <utility>

#include "record/packing.hpp"
#include "world/datagram.hpp"
#include "world/notice_board.hpp"
#include "world/world.hpp"

namespace stallmap::world {
namespace {

using namespace std::chrono_literals;

/// An address that ARP missed is asked for again after a second.
constexpr base::Seconds kPatience = 1600ms;

/// Of the interface that has the address.
std::uint32_t netmask_of(std::uint32_t address) {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return 0;
  const auto value = [](const sockaddr* any) {
    return reinterpret_cast<const sockaddr_in*>(any)->sin_addr.s_addr;
  };
  std::uint32_t mask = 0;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET && entry->ifa_netmask != nullptr &&
        value(entry->ifa_addr) == address)
      mask = value(entry->ifa_netmask);
  }
  ::freeifaddrs(list);
  return mask;
}

class EchoCheck {
 public:
  explicit EchoCheck(World& world) : world_(&world), board_(open_notice_board(world.size())) {}

  Reachability run() {
    found_.beside_mpi = board_ != nullptr;
    std::string token;
    for (const std::string& packed :
         share(record::pack_text(world_->host()) + (world_->is_root() ? new_token() : ""))) {
      record::Unpacker fields(packed);
      found_.hosts.emplace_back(fields.take_text());
      leaders_.try_emplace(found_.hosts.back(), found_.hosts.size() - 1);
      if (token.empty()) token = packed.substr(record::pack_text(found_.hosts.back()).size());
    }
    if (leaders_.size() == 1) return found_;
    const std::vector<std::string> addresses = share(open_sockets(token));
    choose_partners(addresses);
    ask();
    std::string report;
    for (const auto& [nic, own] : interfaces_) {
      std::string ranks;
      // A network that reaches no other subnet is not routed, as a rack's management network may not be.
      const bool routed = std::ranges::any_of(
          own.on_other_subnets, [&own = own](std::size_t rank) { return !own.silent.contains(rank); });
      for (const auto& entry : own.silent)
        ranks += routed || !own.on_other_subnets.contains(entry.first) ? record::pack(entry.first) : "";
      report += record::pack_text(nic) + record::pack(own.silent.size() < own.asked) + record::pack_text(ranks);
    }
    conclude(share(report));
    return found_;
  }

 private:
  struct Interface {
    std::unique_ptr<DatagramSocket> socket;
    std::uint32_t netmask = 0;
    std::map<std::size_t, Endpoint> silent{};  ///< by rank
    std::size_t asked = 0;
    std::set<std::size_t> on_other_subnets{};
  };

  /// Others may still be asking, so it answers meanwhile.
  std::vector<std::string> share(const std::string& value) {
    if (!board_) return world_->all_gather(value);
    board_->post(value);
    std::optional<std::vector<std::string>> values;
    world_->wait("each other", WaitOn::peers, [&] {
      return base::Poll{.done = (values = board_->read()).has_value(), .advanced = listen(), .slack = 0.125};
    });
    return std::move(values.value());
  }

  std::string open_sockets(const std::string& token) {
    std::string packed;
    if (std::cmp_not_equal(leaders_.at(world_->host()), world_->rank())) return packed;
    for (const auto& [nic, address] : interface_addresses()) {
      const Interface& own =
          interfaces_[nic] = {std::make_unique<DatagramSocket>(token, address, nic), netmask_of(address)};
      packed += record::pack_text(nic) + record::pack(own.socket->endpoint());
    }
    return packed;
  }

  void choose_partners(const std::vector<std::string>& addresses) {
    const bool all = leaders_.size() <= kMostNodesForAllEchoes;
    // Not rank 0's node from all: its table of neighbours would overflow, and sound paths would look dead.
    std::set<std::string> parents;
    for (int rank = 1; rank < world_->size() && !all; ++rank) {
      if (found_.hosts[static_cast<std::size_t>(rank)] == world_->host())
        parents.insert(found_.hosts[static_cast<std::size_t>(Route::balanced(rank, world_->size()).parent)]);
    }
    found_.coverage = all ? 1 : 1 / static_cast<double>(leaders_.size());
    for (const auto& [host, rank] : leaders_) {
      for (record::Unpacker fields(addresses[rank]); (all || parents.contains(host)) && !fields.empty();) {
        const auto own = interfaces_.find(std::string(fields.take_text()));
        const auto theirs = fields.take<Endpoint>();
        // A container bridge has the same address on every node.
        if (own == interfaces_.end() || theirs.port == 0 ||
            theirs.address == own->second.socket->endpoint().address)
          continue;
        own->second.silent[rank] = theirs;
        ++own->second.asked;
        if (((theirs.address ^ own->second.socket->endpoint().address) & own->second.netmask) != 0)
          own->second.on_other_subnets.insert(rank);
      }
    }
  }

  bool listen() {
    bool any = false;
    for (auto& [nic, own] : interfaces_) {
      while (const std::optional<Datagram> heard = own.socket->receive({})) {
        if (heard->body == "?")
          own.socket->send(heard->from, record::pack(static_cast<std::size_t>(world_->rank())));
        if (heard->body.size() == sizeof(std::size_t))
          own.silent.erase(record::Unpacker(heard->body).take<std::size_t>());
        any = true;
      }
    }
    return any;
  }

  void ask() {
    const auto all_heard = [&] {
      return std::ranges::all_of(interfaces_, [](const auto& entry) { return entry.second.silent.empty(); });
    };
    // Without the board no rank could answer once it had left, so all stay.
    const auto done = [&] { return board_ ? all_heard() : world_->min(all_heard() ? 1 : 0) > 0; };
    for (int round = 0; round < 16 && !done(); ++round) {
      for (const auto& [nic, own] : interfaces_) {
        for (const auto& entry : own.silent) own.socket->send(entry.second, "?");
      }
      const base::TimePoint end = base::now() + kPatience / 16;
      world_->wait("an echo", WaitOn::this_rank, [&] {
        return base::Poll{
            .done = base::now() > end || (board_ && all_heard()), .advanced = listen(), .slack = 0.125};
      });
    }
  }

  /// A node that was merely late is heard one way, so a pair is dead only if neither asked with success.
  void conclude(const std::vector<std::string>& reports) {
    std::set<std::pair<std::string, std::size_t>> hearing;
    std::set<std::tuple<std::string, std::size_t, std::size_t>> silences;
    for (std::size_t rank = 0; rank < reports.size(); ++rank) {
      for (record::Unpacker fields(reports[rank]); !fields.empty();) {
        const std::string nic(fields.take_text());
        if (fields.take<bool>()) hearing.emplace(nic, rank);
        for (record::Unpacker others(fields.take_text()); !others.empty();)
          silences.emplace(nic, rank, others.take<std::size_t>());
      }
    }
    const bool all = found_.coverage == 1;
    for (const auto& [nic, one, other] : silences) {
      if (all && (one > other || !silences.contains({nic, other, one}) || !hearing.contains({nic, one}) ||
                  !hearing.contains({nic, other})))
        continue;
      // In a large job a node asks so few that it may hear none. An interface that nobody hears on is not in
      // use.
      if (const auto first = hearing.lower_bound({nic, 0}); first == hearing.end() || first->first != nic)
        continue;
      found_.silent.push_back({.nic = nic, .source = found_.hosts[one], .target = found_.hosts[other]});
      found_.dead.insert({{found_.hosts[one], found_.hosts[other]}, {found_.hosts[other], found_.hosts[one]}});
    }
  }

  World* world_;
  std::unique_ptr<NoticeBoard> board_;
  Reachability found_;
  std::map<std::string, std::size_t> leaders_;  ///< each host's first rank, which asks and answers for it
  std::map<std::string, Interface> interfaces_;
};

}  // namespace

Route Reachability::route(int rank) const {
  const auto size = static_cast<int>(hosts.size());
  std::vector<int> parents(hosts.size(), -1);
  std::vector<int> attached{0};
  const auto parent_of = [&](int other) -> int& { return parents[static_cast<std::size_t>(other)]; };
  // A rank takes only a parent that already hangs from the root, so there are no circles.
  for (std::size_t before = 0; std::exchange(before, attached.size()) < attached.size();) {
    for (int other = 1; other < size; ++other) {
      if (parent_of(other) >= 0) continue;
      const int usual = Route::balanced(other, size).parent;
      const auto found =
          std::ranges::find_if(attached, [&](int candidate) { return !is_dead(other, candidate); });
      parent_of(other) = (usual == 0 || parent_of(usual) >= 0) && !is_dead(other, usual) ? usual
                         : found != attached.end()                                       ? *found
                                                                                         : -1;
      if (parent_of(other) >= 0) attached.push_back(other);
    }
  }
  Route own;
  for (int other = 1; other < size; ++other) {
    const int parent = std::max(parent_of(other), 0);
    if (other == rank) own.parent = parent;
    if (parent == rank) own.children.push_back(other);
  }
  return own;
}

int Reachability::relay(int rank, int other) const {
  for (int third = 0; third < std::ssize(hosts); ++third) {
    if (!is_dead(rank, third) && !is_dead(third, other)) return third;
  }
  return -1;
}

Reachability check_reachability(World& world) {
  return EchoCheck(world).run();
}

}  // namespace stallmap::world

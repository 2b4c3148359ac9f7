#include "world/reachability.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "record/packing.hpp"
#include "world/control_network.hpp"
#include "world/datagram.hpp"
#include "world/notice_board.hpp"
#include "world/world.hpp"

namespace stallmap::world {
namespace {

using namespace std::chrono_literals;

/// An address that ARP missed is asked for again after a second.
constexpr base::Seconds kPatience = 1600ms;

class EchoCheck {
 public:
  explicit EchoCheck(World& world) : world_(&world), board_(open_notice_board(world.size())) {}

  Reachability run(Messenger& messenger) {
    found_.beside_mpi = board_ != nullptr;
    std::string token;
    for (const std::string& packed :
         share(record::pack_text(world_->host()) +
               (world_->is_root()
                    ? record::pack_text(new_token()) + record::pack_text(base::join(outward_names(own_), " "))
                    : ""))) {
      record::Unpacker fields(packed);
      found_.hosts.emplace_back(fields.take_text());
      leaders_.try_emplace(found_.hosts.back(), found_.hosts.size() - 1);
      if (fields.empty()) continue;
      token = fields.take_text();
      offers_.roots_nics = base::split(fields.take_text(), ' ');
    }
    if (leaders_.size() == 1) return found_;
    line_ = std::make_unique<ControlLine>(token, world_->rank());
    std::vector<std::string> addresses;
    for (const std::string& packed :
         share(record::pack_text(Contact::pack(world_->host(), line_->endpoint(), own_)) +
               record::pack_text(open_sockets(token)))) {
      record::Unpacker fields(packed);
      offers_.contacts.emplace_back(fields.take_text());
      addresses.emplace_back(fields.take_text());
    }
    choose_partners(addresses);
    const std::uint64_t overflows = neighbour_overflows();
    ask();
    const bool had_room = neighbour_overflows() == overflows;
    std::string report;
    for (const auto& [nic, own] : interfaces_) {
      std::string ranks;
      // A network that reaches no other subnet is not routed, as a rack's management network may not be.
      const bool routed = std::ranges::any_of(
          own.on_other_subnets, [&own = own](std::size_t rank) { return !own.silent.contains(rank); });
      for (const auto& entry : own.silent) {
        const bool counts = had_room && own.sent_to.contains(entry.first) &&
                            (routed || !own.on_other_subnets.contains(entry.first));
        ranks += counts ? record::pack(entry.first) : "";
      }
      report += record::pack_text(nic) + record::pack(own.silent.size() < own.asked) + record::pack_text(ranks);
    }
    conclude(share(report));
    find_control_network(*world_, *line_, offers_, found_,
                         [this](const std::string& value) { return share(value); });
    if (!found_.control_nic.empty()) messenger.send_through(std::move(line_));
    return found_;
  }

 private:
  struct Asker {
    std::unique_ptr<DatagramSocket> socket;
    std::uint32_t netmask = 0;
    std::map<std::size_t, Endpoint> silent{};  ///< by rank
    std::size_t asked = 0;
    std::set<std::size_t> on_other_subnets{};
    std::set<std::size_t> sent_to{};  ///< a question that never left was not asked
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
    for (const Interface& nic : own_) {
      // The ports under test get checks of their own.
      const bool needed = interfaces_.empty() ||
                          (!nic.on_rdma_port && (interfaces_.size() + 1) * leaders_.size() <= kMostNeighbours);
      if (!needed || nic.internal) continue;
      // A socket that is tied to a confusable interface would miss what arrives at the other one.
      if (nic.confusable && !interfaces_.empty()) continue;
      const Asker& own = interfaces_[nic.name] = {
          std::make_unique<DatagramSocket>(token, Endpoint{nic.address}, nic.confusable ? "" : nic.name),
          nic.netmask};
      packed += record::pack_text(nic.name) + record::pack(own.socket->endpoint());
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
        if (own == interfaces_.end() || theirs.port == 0 ||
            std::ranges::count(own_, theirs.address, &Interface::address) > 0)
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
      for (auto& [nic, own] : interfaces_) {
        for (const auto& [rank, endpoint] : own.silent) {
          if (own.socket->send(endpoint, "?")) own.sent_to.insert(rank);
        }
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
    }
  }

  World* world_;
  std::unique_ptr<NoticeBoard> board_;
  Reachability found_;
  std::map<std::string, std::size_t> leaders_;  ///< each host's first rank, which asks and answers for it
  std::vector<Interface> own_ = list_interfaces();
  std::map<std::string, Asker> interfaces_;
  LineOffers offers_;
  std::unique_ptr<ControlLine> line_;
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

Reachability check_reachability(World& world, Messenger& messenger) {
  return EchoCheck(world).run(messenger);
}

}  // namespace stallmap::world

#include "collectives/links/rails.hpp"
#include "record/packing.hpp"
#include "world/datagram.hpp"

namespace stallmap::links {
namespace {

using namespace std::chrono_literals;

constexpr base::Seconds kRound = 100ms;
/// An address that ARP missed is asked for again after a second.
constexpr int kMostRounds = 25;

}  // namespace

DeadPairs find_dead_pairs(world::World& world, const transport::Group& group, std::set<int> partners,
                          const std::string& interface) {
  const std::string token = world.broadcast(world::new_token());
  std::optional<world::DatagramSocket> socket;
  if (!group.ranks.empty()) socket.emplace(token, world::interface_addresses()[interface], interface);
  const std::vector<std::string> endpoints = world.all_gather(socket ? record::pack(socket->endpoint()) : "");
  for (int round = 0; round < kMostRounds && world.max(static_cast<double>(partners.size())) > 0; ++round) {
    for (const int partner : partners)
      socket.value().send(
          record::Unpacker(endpoints.at(static_cast<std::size_t>(partner))).take<world::Endpoint>(), "?");
    const base::TimePoint end = base::now() + kRound;
    world.wait("an echo", world::WaitOn::this_rank, [&] {
      const std::optional<world::Datagram> heard = socket ? socket->receive({}) : std::nullopt;
      if (heard && heard->body == "?") socket.value().send(heard->from, record::pack(world.rank()));
      if (heard && heard->body.size() == sizeof(int)) partners.erase(record::Unpacker(heard->body).take<int>());
      return base::Poll{.done = base::now() > end, .advanced = heard.has_value()};
    });
  }
  std::string silent;
  for (const int partner : partners) silent += record::pack(partner);
  DeadPairs dead;
  int rank = 0;
  for (const std::string& theirs : world.all_gather(silent)) {
    for (record::Unpacker others(theirs); !others.empty();) {
      const int other = others.take<int>();
      dead.emplace(std::min(rank, other), std::max(rank, other));
    }
    ++rank;
  }
  return dead;
}

}  // namespace stallmap::links

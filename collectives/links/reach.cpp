#include "collectives/links/reach.hpp"

#include "collectives/links/pass.hpp"
#include "collectives/transport/pairing.hpp"
#include "record/packing.hpp"
#include "world/datagram.hpp"

namespace stallmap::links {
namespace {

using namespace std::chrono_literals;

constexpr base::Seconds kRound = 100ms;
/// An address that ARP missed is asked for again after a second.
constexpr int kMostRounds = 25;
constexpr transport::Meeting kGreeting{transport::Meeting::Connections::one, 1500ms};
/// A host that fails with so many that others hear is cut off.
constexpr int kTriesToCutOff = 2;
constexpr std::size_t kMostSilentRounds = 7;

void leave_out_the_unheard(Reach& reach) {
  for (const auto& [one, other] : reach.silent) {
    for (const std::string& host : {one, other}) {
      if (reach.answers[host] == 0) reach.left_out.insert(host);
    }
  }
}

/// Collective. The places of those that this rank asked in vain. A question that never left was not asked.
std::set<int> ask(world::World& world, const LinkPass& pass, std::set<int> partners) {
  const std::string token = world.broadcast(world::new_token());
  std::optional<world::DatagramSocket> socket;
  if (!pass.group.ranks.empty()) socket.emplace(token, pass.own_address(), pass.own().nic);
  const std::vector<std::string> endpoints = world.all_gather(socket ? record::pack(socket->endpoint()) : "");
  std::set<int> asked;
  const std::uint64_t overflows = world::neighbour_overflows();
  for (int round = 0; round < kMostRounds && world.max(static_cast<double>(partners.size())) > 0; ++round) {
    for (const int place : partners) {
      const std::string& endpoint =
          endpoints.at(static_cast<std::size_t>(pass.drivers[static_cast<std::size_t>(place)]));
      if (socket.value().send(record::Unpacker(endpoint).take<world::Endpoint>(), "?")) asked.insert(place);
    }
    const base::TimePoint end = base::now() + kRound;
    world.wait("an echo", world::WaitOn::this_rank, [&] {
      const std::optional<world::Datagram> heard = socket ? socket->receive({}) : std::nullopt;
      if (heard && heard->body == "?") socket.value().send(heard->from, record::pack(pass.group.place));
      if (heard && heard->body.size() == sizeof(int)) partners.erase(record::Unpacker(heard->body).take<int>());
      return base::Poll{.done = base::now() > end, .advanced = heard.has_value()};
    });
  }
  if (world::neighbour_overflows() != overflows) asked.clear();
  std::erase_if(partners, [&](int place) { return !asked.contains(place); });
  return partners;
}

class Survey {
 public:
  Survey(world::World& world, LinkPass& pass) : world_(&world), pass_(&pass), reach_(&pass.reach) {
    for (const RailPortRow& port : pass.ports) places_.emplace(port.host, static_cast<int>(places_.size()));
  }

  /// Collective. No host is in two of the pairs.
  void greet(const std::vector<HostPair>& pairs) {
    const std::uint64_t overflows = world::neighbour_overflows();
    bool failed = false;
    for (const auto& [one, other] : pairs) {
      if (!pass_->wire || (one != world_->host() && other != world_->host())) continue;
      const bool leads = one == world_->host();
      PairTimer timer(*world_, *pass_->wire, pass_->group, places_.at(leads ? other : one), kGreeting);
      timer.greet(leads);
      failed = timer.lost();
    }
    const std::vector<std::string> outcomes =
        world_->all_gather(!failed                                     ? ""
                           : world::neighbour_overflows() != overflows ? "full"
                                                                       : "lost");
    const auto outcome_of = [&](const std::string& host) {
      return outcomes.at(static_cast<std::size_t>(pass_->drivers[static_cast<std::size_t>(places_.at(host))]));
    };
    for (const HostPair& pair : pairs) {
      const std::set<std::string> both{outcome_of(pair.first), outcome_of(pair.second)};
      if (both.contains("full")) {
        reach_->silent.erase(pair);
        reach_->avoided.insert(pair);
        failures_.erase(pair);
        continue;
      }
      if (both.contains("lost")) {
        ++failures_[pair];
        reach_->silent.insert(pair);
        continue;
      }
      if (reach_->silent.erase(pair) > 0) reach_->lost.push_back(pair);
      ++reach_->answers[pair.first];
      ++reach_->answers[pair.second];
    }
  }

  /// Collective.
  void settle() {
    for (std::vector<HostPair> pairs; !(pairs = next_round()).empty();) greet(pairs);
    leave_out_the_unheard(*reach_);
  }

  void doubt(const HostPair& pair) {
    reach_->silent.insert(pair);
    failures_[pair] = 1;
    reach_->answers[pair.first] = reach_->answers[pair.second] = 0;
  }

 private:
  bool is_heard(const std::string& host) { return reach_->answers[host] > 0; }

  std::vector<HostPair> next_round() {
    std::map<std::string, int> refusals;  // of each host that is not heard, by those that are
    for (const auto& entry : failures_) {
      const auto& [one, other] = entry.first;
      if (!is_heard(one)) refusals[one] += is_heard(other) ? 1 : 0;
      if (!is_heard(other)) refusals[other] += is_heard(one) ? 1 : 0;
    }
    const auto cut_off = [&](const std::string& host) {
      return refusals.contains(host) && refusals[host] >= kTriesToCutOff;
    };
    std::vector<HostPair> pairs;
    std::set<std::string> busy = reach_->left_out;
    const auto add = [&](const HostPair& pair) {
      if (busy.contains(pair.first) || busy.contains(pair.second) || reach_->avoided.contains(pair)) return;
      busy.insert({pair.first, pair.second});
      pairs.push_back(pair);
    };
    for (const auto& [pair, count] : failures_) {
      if (count == 1 && reach_->silent.contains(pair) && !cut_off(pair.first) && !cut_off(pair.second))
        add(pair);
    }
    for (const auto& [host, count] : refusals) {
      for (auto port = pass_->ports.begin();
           count < kTriesToCutOff && port != pass_->ports.end() && !busy.contains(host); ++port) {
        if (is_heard(port->host) && !reach_->silent.contains(pair_of(host, port->host)))
          add(pair_of(host, port->host));
      }
    }
    return pairs;
  }

  world::World* world_;
  LinkPass* pass_;
  Reach* reach_;
  std::map<std::string, int> places_;
  std::map<HostPair, int> failures_;
};

/// Those of that round that are not known to be dead.
std::vector<HostPair> pairs_in(const LinkPass& pass, int round) {
  std::vector<HostPair> pairs;
  const int size = static_cast<int>(pass.ports.size());
  for (int place = 0; place < size; ++place) {
    if (const int other = transport::partner_in(round, place, size);
        other > place && !pass.is_dead(place, other))
      pairs.push_back(pair_of(pass.host(place), pass.host(other)));
  }
  return pairs;
}

}  // namespace

bool Reach::is_dead(const std::string& one, const std::string& other) const {
  if (silent.empty() && left_out.empty() && avoided.empty()) return false;
  const HostPair pair = pair_of(one, other);
  return left_out.contains(one) || left_out.contains(other) || silent.contains(pair) || avoided.contains(pair);
}

void ask_for_echoes(world::World& world, LinkPass& pass, const std::vector<int>& rounds) {
  std::set<int> partners;
  for (const int round : pass.group.ranks.empty() ? std::vector<int>{} : rounds) {
    const int place = transport::partner_in(round, pass.group.place, pass.group.size());
    if (place >= 0 && !pass.is_dead(pass.group.place, place)) partners.insert(place);
  }
  std::string own;
  for (const int place : ask(world, pass, partners)) own += record::pack(place);
  const std::vector<std::string> reports = world.all_gather(own);
  std::map<HostPair, int> silences;
  for (int place = 0; place < std::ssize(pass.drivers); ++place) {
    for (record::Unpacker others(
             reports.at(static_cast<std::size_t>(pass.drivers[static_cast<std::size_t>(place)])));
         !others.empty();)
      ++silences[pair_of(pass.host(place), pass.host(others.take<int>()))];
  }
  for (const int round : std::set(rounds.begin(), rounds.end())) {
    for (const HostPair& pair : pairs_in(pass, round)) {
      // An echo needs both directions, so on a dead path both ask in vain.
      if (silences.contains(pair) && silences[pair] == 2) {
        pass.reach.silent.insert(pair);
      } else {
        ++pass.reach.answers[pair.first];
        ++pass.reach.answers[pair.second];
      }
    }
  }
  leave_out_the_unheard(pass.reach);
}

void greet_partners(world::World& world, LinkPass& pass) {
  Survey survey(world, pass);
  const std::vector<int> rounds = transport::spread_rounds(static_cast<int>(pass.ports.size()));
  // Of an odd number, each round leaves one out. Where many are dead, it takes longer to find two that are not.
  const auto anyone_heard = [&] {
    return std::ranges::any_of(pass.reach.answers, [](const auto& entry) { return entry.second > 0; });
  };
  for (std::size_t turn = 0;
       turn < std::min(rounds.size(), anyone_heard() ? 2 + pass.ports.size() % 2 : kMostSilentRounds); ++turn)
    survey.greet(pairs_in(pass, rounds[turn]));
  anyone_heard() || pass.ports.size() == 2 ? survey.settle() : leave_out_the_unheard(pass.reach);
}

void settle_doubts(world::World& world, LinkPass& pass, const std::vector<HostPair>& lost) {
  Survey survey(world, pass);
  for (const HostPair& pair : lost) {
    if (!pass.reach.is_dead(pair.first, pair.second)) survey.doubt(pair);
  }
  survey.settle();
  // A pair that can greet but keeps losing its transfers would use up the time.
  for (const HostPair& pair : lost) {
    if (std::ranges::count(pass.reach.lost, pair) > 2) pass.reach.avoided.insert(pair);
  }
}

}  // namespace stallmap::links

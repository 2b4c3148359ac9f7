#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "record/packing.hpp"
#include "world/exchange.hpp"
#include "world/lifeline.hpp"
#include "world/mpi.hpp"
#include "world/mpi_start.hpp"
#include "world/reachability.hpp"
#include "world/roll_call.hpp"
#include "world/signals.hpp"
#include "world/world.hpp"

// What World keeps, for the files that implement it.
namespace stallmap::world {

/// Unwinds a rank from wherever it waits to the nearest agree(). It is no std::exception, so that no handler
/// on the way takes it for an error of its own.
struct Recall {
  Report report;
};

/// The watchdog leaves time for a roll call, which can name the culprit and save the results.
inline base::Seconds watchdog_limit(base::Seconds timeout) {
  return timeout + 2.5 * kAnswerTime;
}

struct World::State {
  /// With nothing for `times_mpi`, MPI is not started.
  State(base::Seconds limit, std::optional<bool> times_mpi)
      : timeout(limit),
        watchdog(host, watchdog_limit(limit)),
        has_mpi(times_mpi.has_value()),
        place(times_mpi ? start_mpi(watchdog, *times_mpi) : Place{}),
        route(Route::balanced(place.rank, place.size)),
        roll_call(messenger, watchdog, place.rank, place.size) {
    if (!has_mpi) messenger.go_alone();
    watchdog.spare_the_others(true);
  }

  Exchange begin(std::string value, Exchange::Rule rule) {
    return {messenger, route, exchanges++, std::move(value), std::move(rule)};
  }

  std::string finish(World& world, Exchange& exchange) {
    world.wait("each other", WaitOn::peers, [&] { return exchange.poll(); });
    last_agreement = base::now();
    return exchange.take_result();
  }

  std::string exchange(World& world, std::string value, Exchange::Rule rule) {
    Exchange pending = begin(std::move(value), std::move(rule));
    return finish(world, pending);
  }

  void adopt(Reachability found) {
    paths = std::move(found);
    if (paths.dead.empty()) return;
    route = paths.route(place.rank);
    messenger.relay_with(
        [this](int other) { return paths.is_dead(place.rank, other) ? paths.relay(place.rank, other) : -1; });
  }

  /// Collective. The start of the first agree().
  void meet(World& world) {
    if (place.size == 1) return roll_call.set_hosts({host});
    if (checks_paths) adopt(check_reachability(world, messenger));
    const std::vector<std::string> hosts = world.gather(host);
    const auto stranger = std::ranges::find_if(hosts, [&](const std::string& other) { return other != host; });
    const auto first_elsewhere = static_cast<int>(stranger == hosts.end() ? 0 : stranger - hosts.begin());
    const std::string news = world.broadcast(record::pack_text(host) + record::pack(first_elsewhere) +
                                             record::pack_text(new_token()));
    record::Unpacker fields(news);
    const std::string root_host(fields.take_text());
    roll_call.set_hosts(world.is_root() ? hosts : std::vector{root_host});
    const int elsewhere = fields.take<int>();
    roll_call.set_backup_root(std::max(elsewhere, 1));
    start_lifeline(world, std::string(fields.take_text()), elsewhere == 0);
  }

  /// Collective.
  void start_lifeline(World& world, std::string token, bool one_node) {
    if (!one_node) interfaces = list_interfaces();
    Lifeline& own = lifeline.emplace(messenger, watchdog,
                                     Lifeline::Setup{.place = place,
                                                     .backup_root = roll_call.backup_root(),
                                                     .token = std::move(token),
                                                     .one_node = one_node,
                                                     .timeout = timeout,
                                                     .last_resort = [this](const JobError& error) {
                                                       return last_resort ? last_resort(error) : error.status();
                                                     }});
    own.start(
        Contact::unpack(world.broadcast(Contact::pack(host, own.endpoint(), interfaces)), host, interfaces));
  }

  /// What a rank must attend to now and then, whatever it is doing. `if_recalled` is its answer to an alarm.
  void attend(const std::function<Report()>& if_recalled) {
    watchdog.beat();
    const base::TimePoint now = base::now();
    if (now < next_attention) return;
    next_attention = now + std::chrono::milliseconds(10);
    if (const auto signal = take_stop_signal()) {
      throw Recall{{Report::Kind::signal, base::ExitStatus::interrupted, *signal}};
    }
    // A rank that is about to meet the same error gets a moment to, or the error would be put down to the hosts
    // that met it first.
    if (!recall_at && (roll_call.alarm_raised() || (lifeline && lifeline->alarmed())))
      recall_at = now + std::chrono::milliseconds(200);
    if (recall_at && now >= *recall_at) throw Recall{if_recalled()};
    // A rank that is inside blocking() answers no question, but then takes part in agreement.
    if (lifeline && lifeline->misses_a_rank() && now - last_agreement > timeout)
      throw Recall{{Report::Kind::stuck_on_peers, base::ExitStatus::failed, "a sign of life"}};
    if (tick && now >= next_tick) {
      next_tick = now + std::chrono::milliseconds(250);
      tick();
    }
  }

  /// How long a wait may last now.
  [[nodiscard]] base::Seconds patience() const {
    return starting_nccl ? nccl_timeout.value_or(timeout) : timeout;
  }

  void set_starting_nccl(bool starting) {
    starting_nccl = starting;
    watchdog.beat();
    watchdog.set_limit(watchdog_limit(patience()));
  }

  std::string host = host_name();
  base::Seconds timeout;
  std::optional<base::Seconds> nccl_timeout;
  base::Seconds nccl_time{};
  bool starting_nccl = false;
  Watchdog watchdog;
  bool has_mpi;
  Place place;
  Route route;
  Messenger messenger;
  RollCall roll_call;
  unsigned exchanges = 0;
  std::optional<Exchange> vote;
  std::string step = "starting";
  std::function<void()> tick;
  base::TimePoint next_attention;
  base::TimePoint next_tick;
  base::TimePoint last_agreement;
  std::optional<base::TimePoint> recall_at;
  std::vector<std::shared_ptr<void>> abandoned;
  bool hosts_known = false;
  bool lifeline_open = false;
  bool checks_paths = false;
  Reachability paths;
  std::vector<Interface> interfaces;
  Lifeline::LastResort last_resort;
  std::optional<Lifeline> lifeline;
};

}  // namespace stallmap::world

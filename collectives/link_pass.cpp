#include "collectives/link_pass.hpp"

#include "collectives/pairing.hpp"
#include "collectives/rails.hpp"
#include "core/statistics.hpp"
#include "world/ports.hpp"

namespace stallmap::collectives {
namespace {

using namespace std::chrono_literals;

constexpr int kTransfers = 5;
/// A round has those, and about three more to find the size, in each direction.
constexpr double kTransfersInRound = 2 * (kTransfers + 3) + 1;
constexpr core::Seconds kShortestTransfer = 4ms;
constexpr core::Seconds kLongestTransfer = 40ms;

/// What the port counts while the probe uses it.
class PortWatch {
 public:
  explicit PortWatch(const core::RailPortRow& planned)
      : planned_(planned),
        port_(own_port(planned)),
        traffic_(world::read_traffic(port_)),
        counters_(world::read_trouble_counters(port_)) {}

  void end_round(int round, const std::string& partner, std::vector<core::CounterRiseRow>& rises) {
    const world::Counters before = std::exchange(counters_, world::read_trouble_counters(port_));
    for (const auto& [name, count] : counters_) {
      const auto earlier = before.find(name);
      if (earlier != before.end() && count > earlier->second)
        rises.push_back({planned_.host, planned_.nic, round, partner, name, count - earlier->second});
    }
  }

  core::PortUseRow end(world::World& world, core::Bytes sent, core::Bytes received) {
    // Some drivers bring their counters up to date only every second or two.
    const core::TimePoint deadline = core::now() + std::min<core::Seconds>(2500ms, world.timeout() / 2);
    world::Traffic counted;
    world.wait("the NIC's counters", world::WaitOn::this_rank, [&] {
      counted = world::read_traffic(port_).since(traffic_);
      const bool caught_up =
          std::cmp_greater_equal(counted.sent, sent) && std::cmp_greater_equal(counted.received, received);
      return core::Poll{.done = caught_up || counted.sent < 0 || core::now() > deadline};
    });
    const core::PortRow after = own_port(planned_);
    return {planned_.host,
            planned_.nic,
            static_cast<std::int64_t>(sent),
            static_cast<std::int64_t>(received),
            counted.sent,
            counted.received,
            port_.state,
            after.state,
            after.bytes_per_s};
  }

 private:
  core::RailPortRow planned_;
  core::PortRow port_;
  world::Traffic traffic_;
  world::Counters counters_;
};

/// Collective, for its barrier. This rank's row is for the direction in which it sends.
core::TransferRow time_pair(world::World& world, PairTimer* timer, bool first, const TransferSize& size) {
  core::TransferRow row;
  for (const bool leads : {first, !first}) {
    if (timer == nullptr) break;
    const std::vector<double> samples = timer->latencies(leads, size.duration.value_or(kLongestTransfer) / 4);
    if (leads) row.latency_seconds = core::low_median(samples);
    if (leads) row.latency_p99_seconds = core::percentile(samples, 0.99);
  }
  // Latency is timed on a fabric that no pair loads.
  world.barrier();
  for (const bool leads : {first, !first}) {
    if (timer == nullptr) break;
    const core::Bytes bytes = timer->settle_size(leads, size);
    const std::vector<double> samples = timer->transfers(leads, bytes, kTransfers);
    if (!leads) continue;
    row.bytes = static_cast<std::int64_t>(bytes);
    row.least_seconds = core::percentile(samples, 0);
    row.median_seconds = core::low_median(samples);
    row.most_seconds = core::maximum(samples);
  }
  return row;
}

}  // namespace

bool LinkPass::is_dead(int place, int other) const {
  const auto [low, high] =
      std::minmax(drivers.at(static_cast<std::size_t>(place)), drivers.at(static_cast<std::size_t>(other)));
  return dead.contains({low, high});
}

probe::Result measure_pairs(world::World& world, const LinkPass& pass, core::Seconds time, TransferSize size) {
  if (size.duration)
    size.duration = std::clamp(0.8 * time / static_cast<double>(pass.rounds.size()) / kTransfersInRound,
                               kShortestTransfer, kLongestTransfer);
  std::optional<PortWatch> watch;
  if (pass.wire) watch.emplace(pass.own());
  std::vector<core::TransferRow> rows;
  std::vector<core::CounterRiseRow> rises;
  core::Bytes sent = 0;
  core::Bytes received = 0;
  const core::TimePoint start = core::now();
  std::int64_t done = 0;
  for (const int round : pass.rounds) {
    const double elapsed = world.max((core::now() - start).count());
    if (done > 0 && elapsed * static_cast<double>(done + 1) / static_cast<double>(done) > time.count()) break;
    ++done;
    const int place = pass.wire ? partner_in(round, pass.group.place, pass.group.size()) : -1;
    std::optional<PairTimer> timer;
    if (place >= 0 && !pass.is_dead(pass.group.place, place))
      timer.emplace(world, *pass.wire, pass.group, place);
    core::TransferRow row = time_pair(world, timer ? &*timer : nullptr, pass.group.place < place, size);
    if (timer) {
      row.source = world.host();
      row.target = pass.ports.at(static_cast<std::size_t>(place)).host;
      row.round = round;
      rows.push_back(row);
      sent += timer->sent();
      received += timer->received();
    }
    if (watch) watch->end_round(round, row.target, rises);
  }
  std::vector<core::PortUseRow> uses;
  if (watch) uses.push_back(watch->end(world, sent, received));
  return {pass.path,
          {{"memory", pass.memory},
           {"rail", pass.ports.front().rail},
           {"rounds", done},
           {"rounds_planned", std::ssize(pass.rounds)}},
          {{"transfers", core::to_table(rows)},
           {"ports", core::to_table(uses)},
           {"counters", core::to_table(rises)}}};
}

}  // namespace stallmap::collectives

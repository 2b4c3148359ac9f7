#include "collectives/links/pass.hpp"

#include "base/statistics.hpp"
#include "collectives/links/judge/transfers.hpp"
#include "collectives/links/port_watch.hpp"
#include "collectives/links/rails.hpp"
#include "collectives/transport/pairing.hpp"
#include "record/packing.hpp"

namespace stallmap::links {
namespace {

using namespace std::chrono_literals;

/// A round has those of a row, and about three more to find the size, in each direction.
constexpr double kTransfersInRound = 2 * (kTransfersInRow + 3) + 1;
constexpr base::Seconds kShortestTransfer = 4ms;
constexpr base::Seconds kLongestTransfer = 40ms;

/// Collective, for its barrier. This rank's row is for the direction in which it sends.
TransferRow time_pair(world::World& world, PairTimer* timer, bool first, const TransferSize& size) {
  TransferRow row;
  for (const bool leads : {first, !first}) {
    if (timer == nullptr) break;
    const std::vector<double> samples = timer->latencies(leads, size.duration.value_or(kLongestTransfer) / 4);
    if (leads) row.latency_seconds = base::low_median(samples);
    if (leads) row.latency_p99_seconds = base::percentile(samples, 0.99);
    if (leads) row.least_latency_seconds = base::percentile(samples, 0);
  }
  // Latency is timed on a fabric that no pair loads.
  world.barrier();
  for (const bool leads : {first, !first}) {
    if (timer == nullptr) break;
    const base::Bytes bytes = timer->settle_size(leads, size);
    const std::vector<double> samples = timer->transfers(leads, bytes, kTransfersInRow);
    if (!leads) continue;
    row.bytes = static_cast<std::int64_t>(bytes);
    row.least_seconds = base::percentile(samples, 0);
    row.median_seconds = base::low_median(samples);
    row.most_seconds = base::maximum(samples);
  }
  return row;
}

class PassRunner {
 public:
  PassRunner(session::Session& session, const LinkPass& pass, const TransferSize& size, OnLoss on_loss)
      : session_(&session),
        world_(&session.world()),
        pass_(&pass),
        size_(size),
        on_loss_(std::move(on_loss)),
        name_(link_probe(pass.memory, pass.ports.front().rail)) {
    if (pass.wire) watch_.emplace(pass.own());
  }

  /// Collective. `place` is this rank's partner, or -1.
  void run_round(int round, int place, bool alone) {
    std::optional<PairTimer> timer;
    if (place >= 0 && !pass_->is_dead(pass_->group.place, place))
      timer.emplace(*world_, *pass_->wire, pass_->group, place);
    TransferRow row = time_pair(*world_, timer ? &*timer : nullptr, pass_->group.place < place, size_);
    const std::vector<HostPair> lost = gather_losses(*world_, *pass_, timer && timer->lost() ? place : -1);
    const bool own_lost = timer && std::ranges::count(lost, pair_of(world_->host(), pass_->host(place))) > 0;
    std::vector<TransferRow> rows;
    if (timer && !own_lost) {
      row.source = world_->host();
      row.target = pass_->ports.at(static_cast<std::size_t>(place)).host;
      row.round = round;
      row.alone = alone ? 1 : 0;
      rows.push_back(row);
      sent_ += timer->sent();
      received_ += timer->received();
    }
    std::vector<CounterRiseRow> rises;
    if (watch_) watch_->end_round(round, row.target, rises);
    const std::map<std::string, record::Table> tables{{"transfers", world_->gather(record::to_table(rows))},
                                                      {"counters", world_->gather(record::to_table(rises))}};
    if (world_->is_root()) session_->append(name_, tables);
    if (!lost.empty()) on_loss_(lost);
  }

  /// Collective. The places of the pairs to retest.
  std::vector<std::pair<int, int>> retests() {
    const std::string plan = world_->on_root([&] {
      std::map<std::string, int> places;
      for (const RailPortRow& port : pass_->ports) places.emplace(port.host, static_cast<int>(places.size()));
      std::string bytes;
      for (const auto& [suspect, partner] :
           plan_retests(record::from_table<TransferRow>(session_->record().probe(name_).table("transfers")),
                        pass_->path == link_word::kVerbs))
        bytes += record::pack(places.at(suspect)) + record::pack(places.at(partner));
      return bytes;
    });
    std::vector<std::pair<int, int>> pairs;
    for (record::Unpacker places(plan); !places.empty();) {
      const int suspect = places.take<int>();
      pairs.emplace_back(suspect, places.take<int>());
    }
    return pairs;
  }

  record::Table port_use() {
    return record::to_table(watch_
                                ? std::vector{watch_->end(*world_, sent_, received_, pass_->needs_counters())}
                                : std::vector<PortUseRow>{});
  }

 private:
  session::Session* session_;
  world::World* world_;
  const LinkPass* pass_;
  TransferSize size_;
  OnLoss on_loss_;
  std::string name_;
  std::optional<PortWatch> watch_;
  base::Bytes sent_ = 0;
  base::Bytes received_ = 0;
};

}  // namespace

world::Interface LinkPass::own_interface() const {
  const record::PortRow port = own_ports(own()).at(0);
  return world::interface_named(is_rdma(port) ? port.interface : port.device);
}

world::Endpoint LinkPass::own_address() const {
  const world::Interface interface = own_interface();
  return {.address = interface.address, .link_local = link_local ? interface.link_local : 0};
}

std::vector<HostPair> gather_losses(world::World& world, const LinkPass& pass, int lost_partner) {
  if (world.max(lost_partner) < 0) return {};
  std::set<HostPair> pairs;
  for (const std::string& places :
       world.all_gather(lost_partner < 0 ? "" : record::pack(std::array{pass.group.place, lost_partner}))) {
    if (places.empty()) continue;
    const auto [one, other] = record::Unpacker(places).take<std::array<int, 2>>();
    pairs.insert(pair_of(pass.host(one), pass.host(other)));
  }
  return {pairs.begin(), pairs.end()};
}

session::Result measure_pairs(session::Session& session, const LinkPass& pass, base::Seconds time,
                              TransferSize size, const OnLoss& on_loss) {
  if (size.duration)
    size.duration = std::clamp(0.7 * time / static_cast<double>(pass.rounds.size()) / kTransfersInRound,
                               kShortestTransfer, kLongestTransfer);
  PassRunner runner(session, pass, size, on_loss);
  const base::TimePoint start = base::now();
  int done = 0;
  const auto has_room = [&](double share) {
    const double elapsed = session.world().max((base::now() - start).count());
    return done == 0 || elapsed * (done + 1) / done < share * time.count();
  };
  for (auto round = pass.rounds.begin(); round != pass.rounds.end() && has_room(0.85); ++round, ++done)
    runner.run_round(
        *round, pass.wire ? transport::partner_in(*round, pass.group.place, pass.group.size()) : -1, false);
  const std::int64_t rounds = done;
  int number = transport::round_count(static_cast<int>(pass.drivers.size()));
  for (const auto& [one, other] : runner.retests()) {
    if (!has_room(1)) break;
    runner.run_round(number++,
                     !pass.wire                  ? -1
                     : pass.group.place == one   ? other
                     : pass.group.place == other ? one
                                                 : -1,
                     true);
    ++done;
  }
  return {pass.path,
          {{"memory", pass.memory},
           {"rail", pass.ports.front().rail},
           {"needs_counters", std::int64_t{pass.needs_counters() ? 1 : 0}},
           {"rounds", rounds},
           {"rounds_planned", std::ssize(pass.rounds)}},
          {{"ports", runner.port_use()}}};
}

}  // namespace stallmap::links

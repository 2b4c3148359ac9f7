#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "collectives/links/links.hpp"
#include "compare/compare.hpp"
#include "record/packing.hpp"
#include "session/sampling.hpp"
#include "validate/judge/flows.hpp"
#include "validate/probes.hpp"
#include "validate/rail_test.hpp"

namespace stallmap::validate {
namespace {

/// A flow, by the places of its ends in the pass.
struct Order {
  int source;
  int target;
  double bytes;
  bool leads_in;  ///< with an untimed part, which fills the buffers on the way
  bool follows;   ///< it starts once the load is under way
  bool spreads;   ///< over many connections, since it shares an uplink with others
  bool times_latency;
};

/// What a flow's source reports.
struct Outcome {
  double start;
  double seconds;
  double latency;
};

class FlowRunner {
 public:
  FlowRunner(world::World& world, links::RailSet& rails, links::LinkPass& pass, base::Bytes capacity)
      : world_(&world), rails_(&rails), pass_(&pass), capacity_(capacity) {}

  /// Collective. Rank 0 gives the orders, and gets each flow's Outcome by the rank of its source. With
  /// no orders, all get nothing.
  std::optional<std::vector<std::string>> run(std::string orders) {
    if ((orders = world_->broadcast(std::move(orders))).empty()) return std::nullopt;
    std::optional<Order> own;
    for (record::Unpacker all(orders); pass_->wire && !all.empty();) {
      if (const auto order = all.take<Order>();
          order.source == pass_->group.place || order.target == pass_->group.place)
        own = order;
    }
    const bool leads = own && own->source == pass_->group.place;
    const int partner = !own ? -1 : leads ? own->target : own->source;
    std::optional<links::PairTimer> timer;
    Outcome outcome{NAN, NAN, NAN};
    if (own) {
      using Connections = transport::Meeting::Connections;
      timer
          .emplace(*world_, *pass_->wire, pass_->group, partner,
                   transport::Meeting{own->spreads ? Connections::many : Connections::usual})
          .greet(leads);
      for (int trip = 0; own->times_latency && trip < kRoundTrips; ++trip)
        outcome.latency = std::fmin(outcome.latency, timer->latency(leads));
    }
    start_together();
    if (own) send(*own, leads, timer.value(), outcome);
    const std::vector<links::HostPair> lost =
        links::gather_losses(*world_, *pass_, timer && timer->lost() ? partner : -1);
    if (leads && std::ranges::count(lost, links::pair_of(world_->host(), pass_->host(partner))) > 0)
      outcome.seconds = outcome.latency = NAN;
    if (!lost.empty()) rails_->settle(*pass_, lost);
    return world_->gather(leads ? record::pack(outcome) : "");
  }

  base::Bytes sent = 0;
  base::Bytes received = 0;

 private:
  void send(const Order& order, bool leads, links::PairTimer& timer, Outcome& outcome) {
    if (leads && order.follows) session::pause(*world_, std::chrono::milliseconds(10));
    const auto bytes = static_cast<base::Bytes>(order.bytes);
    const std::size_t count = base::divide_up(bytes, capacity_);
    timer.expect_rate(order.bytes / 0.05);
    if (order.leads_in)
      timer.transfers(leads, std::min(std::max(bytes / 6, std::min(bytes, 96 * base::kKiB)), capacity_), 1);
    const base::TimePoint start = base::now();
    timer.transfers(leads, bytes / count, static_cast<int>(count));
    outcome.start = start.time_since_epoch().count() - offset_;
    outcome.seconds = (base::now() - start).count();
    sent += timer.sent();
    received += timer.received();
  }

  /// A barrier that also brings rank 0's time. The least delay ever seen is nearly all clock offset, which may
  /// drift.
  void start_together() {
    world_->barrier();
    const double theirs =
        record::Unpacker(world_->broadcast(record::pack(base::now().time_since_epoch().count())))
            .take<double>();
    const double own = base::now().time_since_epoch().count();
    offset_ = std::min(offset_ + 2e-4 * (own - std::exchange(synchronised_, own)), own - theirs);
  }

  world::World* world_;
  links::RailSet* rails_;
  links::LinkPass* pass_;
  base::Bytes capacity_;
  double offset_ = INFINITY;
  double synchronised_ = 0;
};

/// Rank 0's side.
std::vector<FlowRow> lead(session::Session& session, const links::LinkPass& pass, FlowRunner& runner,
                          Fabric& fabric, const RailTimes& times, std::int64_t cycle) {
  const double origin = (base::now() - session.elapsed()).time_since_epoch().count();
  std::vector<FlowRow> all;
  std::int64_t number = 0;
  const auto run = [&](const std::vector<Flow>& flows) {
    std::string orders;
    const auto bytes_of = [](const Flow& flow) {
      return std::max<std::int64_t>(std::llround(flow.bytes), 4096);
    };
    for (const Flow& flow : flows) {
      const std::string_view why = flow.purpose;
      const bool shares = why.starts_with("leaf") || why.starts_with(purpose::kUplink) || why == purpose::kLoad;
      orders += record::pack(Order{static_cast<int>(flow.source), static_cast<int>(flow.target),
                                   static_cast<double>(bytes_of(flow)), !shares, why.starts_with("leaf"),
                                   why.starts_with(purpose::kUplink),
                                   why == purpose::kHost || why == purpose::kLatency});
    }
    const std::vector<std::string> replies = runner.run(orders).value();
    std::vector<FlowRow> rows;
    for (const Flow& flow : flows) {
      const auto [start, seconds, latency] =
          record::Unpacker(replies.at(static_cast<std::size_t>(pass.drivers[flow.source]))).take<Outcome>();
      rows.push_back({.cycle = cycle,
                      .round = number,
                      .purpose = flow.purpose,
                      .source = fabric.nodes[flow.source].host,
                      .target = fabric.nodes[flow.target].host,
                      .bytes = bytes_of(flow),
                      .start_seconds = start - origin,
                      .seconds = seconds,
                      .latency_seconds = latency});
    }
    ++number;
    all.insert(all.end(), rows.begin(), rows.end());
    return rows;
  };
  (pass.memory == links::link_word::kGpuDirect ? test_hosts : test_rail)(
      fabric,
      {run,
       [&](std::size_t one, std::size_t other) {
         return pass.is_dead(static_cast<int>(one), static_cast<int>(other));
       },
       [&] { return session.elapsed() < times.until; }, [&] { return session.elapsed() < times.spare_until; }});
  runner.run("");
  return all;
}

}  // namespace

double measure_rail(session::Session& session, links::RailSet& rails, links::LinkPass& pass,
                    base::Bytes capacity, const RailTimes& times, std::int64_t cycle) {
  constexpr double kMostFaultyCycles = 8;
  world::World& world = session.world();
  const std::string name = flow_probe(pass.rail(), pass.memory);
  double typical = -1;
  session.measure(name, fmt::format("testing the rail of {}", links::usual_name(pass.ports)), [&] {
    std::optional<links::PortWatch> watch;
    if (pass.wire) watch.emplace(pass.own());
    FlowRunner runner(world, rails, pass, capacity);
    session::Result result{pass.path, session.record().probe(name).parameters, {}};
    std::vector<FlowRow> rows;
    if (world.is_root()) {
      Fabric fabric(fabric_nodes(session.record(), pass.ports),
                    link_rules(compare::Losses(session.record().settings)));
      fabric.by_verbs = pass.path == links::link_word::kVerbs;
      const double kept = std::fmax(record::number_of(result.parameters, "flows_kept"), 0);
      rows = record::from_table<FlowRow>(session.record().probe(name).table("flows"));
      rows.resize(static_cast<std::size_t>(kept));
      for (FlowRow& row : lead(session, pass, runner, fabric, times, cycle)) rows.push_back(std::move(row));
      const double faulty = std::fmax(record::number_of(result.parameters, "faulty_cycles"), 0);
      if (faulty < kMostFaultyCycles &&
          std::ranges::any_of(links::locate_faults(fabric), [](const record::Finding& finding) {
            return finding.severity == record::Severity::fail;
          })) {
        result.parameters["flows_kept"] = std::ssize(rows);
        result.parameters["faulty_cycles"] = faulty + 1;
      }
      typical = std::fmax(fabric.typical(0), -1);
    } else {
      while (runner.run("")) {
      }
    }
    result.parameters["cycles"] = cycle + 1;
    result.parameters["needs_counters"] = std::int64_t{pass.needs_counters() ? 1 : 0};
    result.tables = {
        {"flows", record::to_table(rows)},
        {"ports", record::to_table(watch ? std::vector{watch->end(world, runner.sent, runner.received,
                                                                  pass.needs_counters())}
                                         : std::vector<links::PortUseRow>{})}};
    return result;
  });
  typical = world.max(typical);
  return typical > 0 ? typical : NAN;
}

}  // namespace stallmap::validate

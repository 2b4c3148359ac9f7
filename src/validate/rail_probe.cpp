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
};

class FlowRunner {
 public:
  FlowRunner(world::World& world, const links::LinkPass& pass, base::Bytes capacity)
      : world_(&world), pass_(&pass), capacity_(capacity) {}

  /// Collective. Rank 0 gives the orders, and gets each flow's start and time by the rank of its source. With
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
    std::optional<links::PairTimer> timer;
    if (own) timer.emplace(*world_, *pass_->wire, pass_->group, leads ? own->target : own->source).greet(leads);
    start_together();
    if (!own) return world_->gather("");
    if (leads && own->follows) session::pause(*world_, std::chrono::milliseconds(10));
    const std::size_t count = base::divide_up(static_cast<base::Bytes>(own->bytes), capacity_);
    timer->expect_rate(own->bytes / 0.05);
    if (own->leads_in)
      timer->transfers(leads,
                       std::min(std::max(static_cast<base::Bytes>(own->bytes) / 6,
                                         std::min(static_cast<base::Bytes>(own->bytes), 96 * base::kKiB)),
                                capacity_),
                       1);
    const base::TimePoint start = base::now();
    timer->transfers(leads, static_cast<base::Bytes>(own->bytes) / count, static_cast<int>(count));
    const std::array times{start.time_since_epoch().count() - offset_, (base::now() - start).count()};
    sent += timer->sent();
    received += timer->received();
    return world_->gather(leads ? record::pack(times) : "");
  }

  base::Bytes sent = 0;
  base::Bytes received = 0;

 private:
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
  const links::LinkPass* pass_;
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
                                   static_cast<double>(bytes_of(flow)), !shares, why.starts_with("leaf")});
    }
    const std::vector<std::string> replies = runner.run(orders).value();
    std::vector<FlowRow> rows;
    for (const Flow& flow : flows) {
      const auto [start, seconds] =
          record::Unpacker(replies.at(static_cast<std::size_t>(pass.drivers[flow.source])))
              .take<std::array<double, 2>>();
      rows.push_back({.cycle = cycle,
                      .round = number,
                      .purpose = flow.purpose,
                      .source = fabric.nodes[flow.source].host,
                      .target = fabric.nodes[flow.target].host,
                      .bytes = bytes_of(flow),
                      .start_seconds = start - origin,
                      .seconds = seconds});
    }
    ++number;
    all.insert(all.end(), rows.begin(), rows.end());
    return rows;
  };
  test_rail(fabric, {run,
                     [&](std::size_t one, std::size_t other) {
                       return pass.is_dead(static_cast<int>(one), static_cast<int>(other));
                     },
                     [&] { return session.elapsed() < times.until; },
                     [&] { return session.elapsed() < times.spare_until; }});
  runner.run("");
  return all;
}

}  // namespace

double measure_rail(session::Session& session, const links::LinkPass& pass, base::Bytes capacity,
                    const RailTimes& times, std::int64_t cycle) {
  constexpr double kMostFaultyCycles = 8;
  world::World& world = session.world();
  const std::string name = flow_probe(pass.ports.front().rail);
  double typical = -1;
  session.measure(name, fmt::format("testing the rail of {}", pass.ports.front().nic), [&] {
    std::optional<links::PortWatch> watch;
    if (pass.wire) watch.emplace(pass.own());
    FlowRunner runner(world, pass, capacity);
    session::Result result{pass.path, session.record().probe(name).parameters, {}};
    std::vector<FlowRow> rows;
    if (world.is_root()) {
      Fabric fabric(fabric_nodes(session.record(), pass.ports),
                    link_rules(compare::Losses(session.record().settings)));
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
    result.tables = {
        {"flows", record::to_table(rows)},
        {"ports", record::to_table(watch ? std::vector{watch->end(world, runner.sent, runner.received)}
                                         : std::vector<links::PortUseRow>{})}};
    return result;
  });
  typical = world.max(typical);
  return typical > 0 ? typical : NAN;
}

}  // namespace stallmap::validate

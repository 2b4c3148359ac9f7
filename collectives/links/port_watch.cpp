#include "collectives/links/port_watch.hpp"

#include <utility>

#include "collectives/links/rails.hpp"

namespace stallmap::links {
namespace {

std::string state_of(const std::vector<record::PortRow>& ports) {
  const auto down = std::ranges::find_if(ports, [](const record::PortRow& port) { return !is_up(port); });
  return (down != ports.end() ? *down : ports.at(0)).state;
}

}  // namespace

PortWatch::PortWatch(const RailPortRow& planned)
    : planned_(planned), ports_(own_ports(planned)), traffic_(traffic()), counters_(counters()) {}

world::Traffic PortWatch::traffic() const {
  world::Traffic sum{0, 0};
  for (const record::PortRow& port : ports_) {
    const world::Traffic own = world::read_traffic(port);
    if (own.sent < 0 || own.received < 0) return {};
    sum = {sum.sent + own.sent, sum.received + own.received};
  }
  return sum;
}

world::Counters PortWatch::counters() const {
  world::Counters sums;
  for (const record::PortRow& port : ports_) {
    for (const auto& [name, count] : world::read_trouble_counters(port)) sums[name] += count;
  }
  return sums;
}

void PortWatch::end_round(int round, const std::string& partner, std::vector<CounterRiseRow>& rises) {
  const world::Counters before = std::exchange(counters_, counters());
  for (const auto& [name, count] : counters_) {
    const auto earlier = before.find(name);
    if (earlier != before.end() && count > earlier->second)
      rises.push_back({.host = planned_.host,
                       .nic = planned_.nic,
                       .round = round,
                       .partner = partner,
                       .counter = name,
                       .increase = count - earlier->second});
  }
}

PortUseRow PortWatch::end(world::World& world, base::Bytes sent, base::Bytes received, bool confirms) {
  // Some drivers bring their counters up to date only every second or two.
  const base::TimePoint deadline =
      base::now() + std::min<base::Seconds>(std::chrono::milliseconds(2500), world.timeout() / 2);
  world::Traffic counted;
  world.wait("the NIC's counters", world::WaitOn::this_rank, [&] {
    counted = traffic().since(traffic_);
    const bool caught_up =
        std::cmp_greater_equal(counted.sent, sent) && std::cmp_greater_equal(counted.received, received);
    return base::Poll{.done = !confirms || caught_up || counted.sent < 0 || base::now() > deadline};
  });
  const std::vector<record::PortRow> after = own_ports(planned_);
  double line = 0;
  for (const record::PortRow& port : after) line += port.bytes_per_s;
  return {.host = planned_.host,
          .nic = planned_.nic,
          .sent_bytes = static_cast<std::int64_t>(sent),
          .received_bytes = static_cast<std::int64_t>(received),
          .counted_sent_bytes = counted.sent,
          .counted_received_bytes = counted.received,
          .state_before = state_of(ports_),
          .state_after = state_of(after),
          .line_bytes_per_s = line};
}

}  // namespace stallmap::links

#pragma once

#include <utility>

#include "base/units.hpp"
#include "collectives/links/rails.hpp"
#include "world/ports.hpp"

namespace stallmap::links {

/// What the port counts while the probe uses it.
class PortWatch {
 public:
  explicit PortWatch(const RailPortRow& planned)
      : planned_(planned),
        port_(own_port(planned)),
        traffic_(world::read_traffic(port_)),
        counters_(world::read_trouble_counters(port_)) {}

  void end_round(int round, const std::string& partner, std::vector<CounterRiseRow>& rises) {
    const world::Counters before = std::exchange(counters_, world::read_trouble_counters(port_));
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

  PortUseRow end(world::World& world, base::Bytes sent, base::Bytes received) {
    // Some drivers bring their counters up to date only every second or two.
    const base::TimePoint deadline =
        base::now() + std::min<base::Seconds>(std::chrono::milliseconds(2500), world.timeout() / 2);
    world::Traffic counted;
    world.wait("the NIC's counters", world::WaitOn::this_rank, [&] {
      counted = world::read_traffic(port_).since(traffic_);
      const bool caught_up =
          std::cmp_greater_equal(counted.sent, sent) && std::cmp_greater_equal(counted.received, received);
      return base::Poll{.done = caught_up || counted.sent < 0 || base::now() > deadline};
    });
    const record::PortRow after = own_port(planned_);
    return {.host = planned_.host,
            .nic = planned_.nic,
            .sent_bytes = static_cast<std::int64_t>(sent),
            .received_bytes = static_cast<std::int64_t>(received),
            .counted_sent_bytes = counted.sent,
            .counted_received_bytes = counted.received,
            .state_before = port_.state,
            .state_after = after.state,
            .line_bytes_per_s = after.bytes_per_s};
  }

 private:
  RailPortRow planned_;
  record::PortRow port_;
  world::Traffic traffic_;
  world::Counters counters_;
};

}  // namespace stallmap::links

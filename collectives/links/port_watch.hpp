#pragma once

#include "base/units.hpp"
#include "collectives/links/rows.hpp"
#include "world/ports.hpp"
#include "world/world.hpp"

namespace stallmap::links {

/// What a node's ports on one rail count while the probe uses them.
class PortWatch {
 public:
  explicit PortWatch(const RailPortRow& planned);

  void end_round(int round, const std::string& partner, std::vector<CounterRiseRow>& rises);
  /// With `confirms`, it waits a little for the ports to count those bytes.
  PortUseRow end(world::World& world, base::Bytes sent, base::Bytes received, bool confirms);

 private:
  [[nodiscard]] world::Traffic traffic() const;
  [[nodiscard]] world::Counters counters() const;

  RailPortRow planned_;
  std::vector<record::PortRow> ports_;
  world::Traffic traffic_;
  world::Counters counters_;
};

}  // namespace stallmap::links

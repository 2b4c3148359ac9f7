#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "watch/rows.hpp"
#include "world/ports.hpp"

namespace stallmap::watch {

/// A node's CPUs, memory and ports while the job takes steps. Its size is bounded.
class NodeLog {
 public:
  NodeLog(std::string host, std::vector<record::PortRow> ports, std::size_t cap);

  void sample(base::Seconds time);
  /// How many of these were idle of late; NaN before the second sample.
  [[nodiscard]] double idle(const std::vector<int>& cpus) const;
  [[nodiscard]] std::vector<NodeSampleRow> samples() const;
  [[nodiscard]] std::vector<PortTroubleRow> trouble() const;

 private:
  struct Totals {
    double seconds = 0;
    double busy = 0;  ///< of CPU time
    double waiting = 0;
    double available = 0;
    double sent = 0;
    double received = 0;
  };
  struct Cpu {
    double idle_seconds = 0;
    double idle_share = 0;
  };

  void read_cpus(Totals& totals);

  std::string host_;
  std::vector<record::PortRow> ports_;
  std::vector<world::Counters> first_counters_;
  std::size_t cap_;
  std::vector<Totals> kept_;
  Totals latest_;
  std::int64_t count_ = 0;
  std::int64_t keep_every_ = 1;
  std::map<int, Cpu> cpus_;
};

}  // namespace stallmap::watch

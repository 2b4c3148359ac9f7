#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {

/// This user's TCP connections, as the kernel accounts for them. It sends nothing, and needs no privilege.
class FlowLog {
 public:
  void sample();
  /// Those that carried most. Their targets are addresses.
  [[nodiscard]] std::vector<FlowRow> flows(const std::string& host) const;

 private:
  struct Connection {
    double bytes = 0;
    double busy_seconds = 0;
  };
  struct Peer {
    Connection sum;
    std::deque<double> rates;
    base::TimePoint first_seen = base::now();
    base::TimePoint last_seen = base::now();
  };

  std::map<std::uint64_t, Connection> connections_;  ///< by the kernel's cookie
  std::map<std::string, Peer> peers_;
};

std::vector<AddressRow> own_addresses(const std::string& host);

}  // namespace stallmap::watch

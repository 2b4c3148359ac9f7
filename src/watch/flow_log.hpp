#pragma once

#include <linux/inet_diag.h>

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {

/// This user's TCP connections, as the kernel accounts for them. It sends nothing, and needs no privilege.
///
/// The kernel's own figures do not give a link's rate. Its delivery rate can stay at that of a burst, and its
/// busy time holds the waits for delayed acknowledgements. So this reads how often a connection has a queue.
class FlowLog {
 public:
  FlowLog();

  /// Goes through all connections, and chooses those to follow.
  void sample();
  /// Reads the queues of those alone, which costs far less.
  void glance();
  /// How long to wait for the next glance; `limit` if that is shorter, or if nothing is followed.
  [[nodiscard]] base::Seconds pause(base::Seconds limit);
  /// Those that carried most. Their targets are addresses.
  [[nodiscard]] std::vector<FlowRow> flows(const std::string& host) const;

 private:
  struct Counters {
    double bytes = 0;
    double busy_seconds = 0;
  };
  struct Followed {
    inet_diag_msg socket{};
    double bytes = 0;  ///< between the last two samples in which it sent enough; fades while it is idle
    std::int64_t readings = 0;
    std::int64_t queued_readings = 0;
  };

  void add(const std::string& address, const Followed& connection, const Counters& rise, double seconds);

  base::FileDescriptor kernel_;
  std::map<std::uint64_t, Counters> connections_;  ///< by the kernel's cookie
  std::map<std::string, Followed> followed_;       ///< by the peer's address
  std::map<std::string, FlowRow> peers_;
  base::TimePoint sampled_ = base::now();
  std::int64_t glances_ = 0;
  std::minstd_rand chance_{std::random_device{}()};
};

std::vector<AddressRow> own_addresses(const std::string& host);

}  // namespace stallmap::watch

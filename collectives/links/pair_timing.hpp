#pragma once

#include <optional>

#include "collectives/transport/wire.hpp"

namespace stallmap::links {

/// How large the transfers of a link test are.
struct TransferSize {
  base::Bytes most = 0;
  /// They grow until one takes about this long. Without it they are all of the most.
  std::optional<base::Seconds> duration;
};

/// Times transfers between this rank and one partner. Both make the same calls, and one of them `leads` each:
/// it sends first, holds the clock, and gets the samples.
class PairTimer {
 public:
  /// Meets the partner at that place in the group.
  PairTimer(world::World& world, transport::Wire& wire, const transport::Group& group, int place,
            const transport::Meeting& meeting = {});

  /// Half round trips of 8 bytes, in seconds, for about that long.
  std::vector<double> latencies(bool leads, base::Seconds duration);
  /// One of them.
  double latency(bool leads);
  /// A round trip that makes the connection, and does not spin.
  void greet(bool leads) { exchange(leads, 8, 1, false); }

  /// Finds the size, which warms the link up too.
  base::Bytes settle_size(bool leads, const TransferSize& limits);
  /// In place of that, for a caller that knows the rate. On a slow link the waits then sleep.
  void expect_rate(double bytes_per_s);
  /// The times of transfers that follow each other at once, each until its acknowledgement.
  std::vector<double> transfers(bool leads, base::Bytes size, int count);

  /// Whether a transfer was given up. The calls must still be made, but their times mean nothing.
  [[nodiscard]] bool lost() const { return wire_->lost(); }
  [[nodiscard]] base::Bytes sent() const { return sent_; }
  [[nodiscard]] base::Bytes received() const { return received_; }

 private:
  void exchange(bool leads, base::Bytes size, int count, bool spin);
  /// Both get the leader's value.
  template <class Value>
  Value leaders(bool leads, Value value);

  world::World* world_;
  transport::Wire* wire_;
  int partner_;
  bool fast_ = true;
  base::Bytes sent_ = 0;
  base::Bytes received_ = 0;
};

}  // namespace stallmap::links

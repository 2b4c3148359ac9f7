#pragma once

#include <algorithm>
#include <thread>

#include "base/poll.hpp"

namespace stallmap::world {

/// Sleeps between polls, so that a waiting rank leaves its core to the prep threads.
class Backoff {
 public:
  void after(const base::Poll& poll) {
    const base::TimePoint now = base::now();
    if (poll.advanced) {
      quiet_since_ = now;
      return;
    }
    if (poll.slack == 0) return std::this_thread::yield();
    if (poll.due <= now) quiet_since_ = std::max(quiet_since_, poll.due);
    base::Seconds sleep = std::clamp((now - quiet_since_) * poll.slack, kShortest, kLongest);
    if (poll.due > now) sleep = std::min(sleep, poll.due - now);
    std::this_thread::sleep_for(sleep);
  }

 private:
  static constexpr base::Seconds kShortest = std::chrono::microseconds(25);
  static constexpr base::Seconds kLongest = std::chrono::milliseconds(1);
  base::TimePoint quiet_since_ = base::now();
};

}  // namespace stallmap::world

#pragma once

#include <atomic>
#include <cstdint>

namespace stallmap::world {

/// A sign of life that is cheap enough for a timed loop: no clock, no lock and no fence. One thread beats it.
class Pulse {
 public:
  void beat() { count_.store(count() + 1, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t count() const { return count_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> count_ = 0;
};

}  // namespace stallmap::world

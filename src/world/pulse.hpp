#pragma once

#include <atomic>
#include <cstdint>

namespace stallmap::world {

/// A sign of life that is cheap enough for a timed loop: no clock, no lock and no fence. One thread beats it.
class Pulse {
 public:
  void beat() { count_.store(count() + 1, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t count() const { return count_.load(std::memory_order_relaxed); }

  /// Says that this rank has finished its calls, and only waits for the other ranks to finish theirs.
  void set_waiting(bool waiting) { waiting_.store(waiting, std::memory_order_relaxed); }
  [[nodiscard]] bool waiting() const { return waiting_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> waiting_ = false;
  std::atomic<std::uint64_t> count_ = 0;
};

}  // namespace stallmap::world

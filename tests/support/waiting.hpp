#pragma once

#include <chrono>
#include <thread>

#include "base/clock.hpp"

namespace stallmap::test {

/// Whether `condition` came true. The deadline is long enough for the busiest machine.
template <class Condition>
bool eventually(const Condition& condition) {
  const base::TimePoint deadline = base::now() + std::chrono::seconds(20);
  while (!condition()) {
    if (base::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace stallmap::test

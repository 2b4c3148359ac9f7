#pragma once

#include <chrono>
#include <ctime>
#include <string>
#include <utility>

namespace stallmap::base {

using Seconds = std::chrono::duration<double>;

/// A point on this node's monotonic clock. Node clocks differ, so only durations leave a rank.
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

inline TimePoint now() {
  return std::chrono::steady_clock::now();
}

inline Seconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// The CPU time that the calling thread, or the whole process, has used in user and kernel mode.
inline Seconds thread_cpu_time() {
  return read_clock(CLOCK_THREAD_CPUTIME_ID);
}
inline Seconds process_cpu_time() {
  return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

/// How long the calling thread has been ready to run and had no CPU. NaN if the kernel does not count that.
Seconds thread_cpu_wait();
/// The same for a name under /proc, such as a process's id.
Seconds cpu_wait_of(const std::string& task);

/// Wall and CPU time since construction. Use it on one thread only.
class Stopwatch {
 public:
  [[nodiscard]] Seconds wall() const { return now() - wall_start_; }
  [[nodiscard]] Seconds cpu() const { return thread_cpu_time() - cpu_start_; }

 private:
  TimePoint wall_start_ = now();
  Seconds cpu_start_ = thread_cpu_time();
};

/// Splits a thread's CPU time into laps with no gaps, so that what it spends between pieces of work counts too.
class CpuLaps {
 public:
  Seconds lap() {
    const Seconds before = std::exchange(last_, thread_cpu_time());
    return last_ - before;
  }

 private:
  Seconds last_ = thread_cpu_time();
};

}  // namespace stallmap::base

#include "core/clock.hpp"

#include <cmath>
#include <sstream>

#include "core/files.hpp"

namespace stallmap::core {

Seconds thread_cpu_wait() {
  std::istringstream counters(read_kernel_file("/proc/thread-self/schedstat"));
  double running = 0;
  double waiting = 0;
  return Seconds(counters >> running >> waiting ? waiting * 1e-9 : NAN);
}

}  // namespace stallmap::core

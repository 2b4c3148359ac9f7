#include "base/clock.hpp"

#include <cmath>
#include <sstream>

#include "base/files.hpp"

namespace stallmap::base {

Seconds thread_cpu_wait() {
  return cpu_wait_of("thread-self");
}

Seconds cpu_wait_of(const std::string& task) {
  std::istringstream counters(read_kernel_file("/proc/" + task + "/schedstat"));
  double running = 0;
  double waiting = 0;
  return Seconds(counters >> running >> waiting ? waiting * 1e-9 : NAN);
}

}  // namespace stallmap::base

#include "stages/process_tree.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "base/files.hpp"
#include "base/text.hpp"

namespace stallmap::stages {
namespace {

base::Seconds cpu_of_ended_children(pid_t pid) {
  constexpr std::size_t kUser = 13;  // after the name, which may hold spaces
  const std::string status = base::read_kernel_file(fmt::format("/proc/{}/stat", pid));
  const std::vector<std::string> fields = base::split(base::trim(status.substr(status.rfind(')') + 1)), ' ');
  if (fields.size() <= kUser + 1) return {};
  return base::Seconds((std::stod(fields[kUser]) + std::stod(fields[kUser + 1])) /
                       static_cast<double>(::sysconf(_SC_CLK_TCK)));
}

}  // namespace

std::vector<pid_t> descendants_of(pid_t root) {
  std::vector<pid_t> found{root};
  for (std::size_t at = 0; at < found.size(); ++at) {
    const std::string threads = fmt::format("/proc/{}/task/", found[at]);
    for (const std::string& thread : base::names_in(threads)) {
      // All of it: a number that was cut short would be a stranger's.
      std::ifstream children(threads + thread + "/children");
      for (pid_t child = 0; children >> child;) found.push_back(child);
    }
  }
  return {found.begin() + 1, found.end()};
}

void ProcessTree::look_again() {
  if (base::now() < next_look_) return;
  members_ = descendants_of(root_);
  of_ended_ = {};
  for (const pid_t member : members_) of_ended_ += cpu_of_ended_children(member);
  members_.push_back(root_);
  next_look_ = base::now() + std::chrono::milliseconds(100);
}

base::Seconds ProcessTree::cpu_time() {
  look_again();
  base::Seconds time = of_ended_;
  for (const pid_t member : members_) {
    if (clockid_t clock{}; ::clock_getcpuclockid(member, &clock) == 0) time += base::read_clock(clock);
  }
  return time;
}

base::Seconds ProcessTree::cpu_wait() {
  look_again();
  double seconds = 0;
  for (const pid_t member : members_)
    seconds += std::fmax(base::cpu_wait_of(std::to_string(member)).count(), 0);
  return base::Seconds(seconds);
}

}  // namespace stallmap::stages

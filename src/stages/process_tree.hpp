#pragma once

#include <sys/types.h>

#include <vector>

#include "base/clock.hpp"

namespace stallmap::stages {

/// The processes that `root` has started, and those that they have, so far as they are still there.
std::vector<pid_t> descendants_of(pid_t root);

/// What a process and its living descendants use.
class ProcessTree {
 public:
  explicit ProcessTree(pid_t root) : root_(root) {}

  /// Without that of the children which the root itself has waited for.
  base::Seconds cpu_time();
  /// For how long their main threads were ready to run and had no CPU.
  base::Seconds cpu_wait();

 private:
  /// Finding them costs more than a small sample does, so it is done only now and then.
  void look_again();

  pid_t root_;
  std::vector<pid_t> members_;
  base::Seconds of_ended_{};  ///< the CPU time of those that the descendants have waited for
  base::TimePoint next_look_;
};

}  // namespace stallmap::stages

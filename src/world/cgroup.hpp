#pragma once

#include <optional>
#include <string>

namespace stallmap::world {

/// The tightest limit on the way from a process's cgroup to the root.
struct CgroupLimit {
  double amount = 0;
  std::string folder;  ///< the cgroup that sets it; processes with the same one share the amount
};

struct CgroupLimits {
  std::optional<CgroupLimit> cpus;
  std::optional<CgroupLimit> memory_bytes;
};

/// Reads cgroup v1 or v2. The arguments are the texts of /proc/self/cgroup and /proc/self/mountinfo.
CgroupLimits read_cgroup_limits(const std::string& membership, const std::string& mounts);
CgroupLimits read_cgroup_limits();

}  // namespace stallmap::world

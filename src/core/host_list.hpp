#pragma once

#include <string>
#include <vector>

namespace stallmap::core {

/// Slurm's short form of a set of hosts, ready for --exclude: "gpu[017-019,032],login1".
std::string host_list(const std::vector<std::string>& hosts);

/// "rank 3" or "ranks 0-3,7".
std::string rank_list(const std::vector<int>& ranks);

}  // namespace stallmap::core

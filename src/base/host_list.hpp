#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stallmap::base {

/// Slurm's short form of a set of hosts, ready for --exclude: "gpu[017-019,032],login1".
std::string host_list(const std::vector<std::string>& hosts);

/// "rank 3" or "ranks 0-3,7".
std::string rank_list(const std::vector<int>& ranks);

inline constexpr std::size_t kMostHosts = 1'000'000;

/// The hosts of a Slurm list such as "gpu[01-04,9],r[1-2]n[1-8]", in order. Throws a UsageError if it is
/// malformed, or has over kMostHosts.
std::vector<std::string> expand_hosts(std::string_view list);

}  // namespace stallmap::base

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stallmap::base {

/// Slurm's short form of a set of hosts, ready for --exclude: "gpu[017-019,032],login1".
std::string host_list(const std::vector<std::string>& hosts);

/// "rank 3" or "ranks 0-3,7".
std::string rank_list(const std::vector<int>& ranks);

inline constexpr int kMostRanks = 1 << 20;

/// In their order: "0-1016:8" for every eighth rank, or else with commas.
std::string short_ranks(const std::vector<int>& ranks);
/// That form, or Python's "[0, 1, 2]". None if it is neither, or has over kMostRanks.
std::vector<int> expand_ranks(std::string_view list);

inline constexpr std::size_t kMostHosts = 1'000'000;

/// The hosts of a Slurm list such as "gpu[01-04,9],r[1-2]n[1-8]", in order. Throws a UsageError if it is
/// malformed, or has over kMostHosts.
std::vector<std::string> expand_hosts(std::string_view list);

}  // namespace stallmap::base

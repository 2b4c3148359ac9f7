#pragma once

#include "record/record.hpp"

// Every line that the diagnosis of `peer` draws. docs/peer.md gives the reasons.
namespace stallmap::peer::peer_threshold {

inline constexpr double kSlowPair = 0.8;
inline constexpr double kSlowPairBothWays = 0.7;
inline constexpr double kSlowHostCopy = 0.75;
inline constexpr double kSlowNodeTotal = 0.7;
inline constexpr double kLeastOfPcie = 0.5;
inline constexpr std::int64_t kLeastBytesForPcie = 8 << 20;
inline constexpr std::int64_t kTestsToFail = 2;

inline record::Attributes all() {
  return {{"slow_pair", kSlowPair},          {"slow_pair_both_ways", kSlowPairBothWays},
          {"slow_host_copy", kSlowHostCopy}, {"slow_node_total", kSlowNodeTotal},
          {"least_of_pcie", kLeastOfPcie},   {"least_bytes_for_pcie", kLeastBytesForPcie},
          {"tests_to_fail", kTestsToFail}};
}

}  // namespace stallmap::peer::peer_threshold

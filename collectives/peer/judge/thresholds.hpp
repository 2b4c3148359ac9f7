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
/// One slow pair does not say which of its ends is at fault.
inline constexpr std::int64_t kLeastPairsForGpu = 2;
/// In a class with more figures, one GPU's pairs do not move the median.
inline constexpr std::int64_t kLargeClass = 1024;

inline record::Attributes all() {
  return {{"slow_pair", kSlowPair},          {"slow_pair_both_ways", kSlowPairBothWays},
          {"slow_host_copy", kSlowHostCopy}, {"slow_node_total", kSlowNodeTotal},
          {"least_of_pcie", kLeastOfPcie},   {"least_bytes_for_pcie", kLeastBytesForPcie},
          {"tests_to_fail", kTestsToFail},   {"least_pairs_for_gpu", kLeastPairsForGpu},
          {"large_class", kLargeClass}};
}

}  // namespace stallmap::peer::peer_threshold

#pragma once

#include "record/record.hpp"

// GPU copies: how `peer`, `validate` and `check` judge copies between GPUs, and between host and GPU.
namespace stallmap::peer::peer_threshold {

/// A one-way copy between GPUs is slow under this share of the typical rate for its class of link.
inline constexpr double kSlowPair = 0.8;
/// The same share for copies in both directions at once, which vary more. In ABCI's published run of
/// `p2pBandwidthLatencyTest`, one node's A100 pairs range from 407 to 520 GB/s.
inline constexpr double kSlowPairBothWays = 0.7;
/// A pinned one-way copy between host and GPU is slow under this share of the typical rate. The other host
/// tests vary too much to judge: in a published run of nvbandwidth, one H800 of eight is faster than the rest
/// by nearly half.
inline constexpr double kSlowHostCopy = 0.75;
/// A node is slow if all its GPUs at once copy at under this share of like nodes' total.
inline constexpr double kSlowNodeTotal = 0.7;
/// Pinned copies get a warning under this share of their PCIe slot's rate.
inline constexpr double kLeastOfPcie = 0.5;
/// Only copies of at least this many bytes are set against the slot's rate.
inline constexpr std::int64_t kLeastBytesForPcie = 8 << 20;
/// A GPU or a pair must be slow in this many tests to fail. In fewer, it gets a warning.
inline constexpr std::int64_t kTestsToFail = 2;
/// A GPU is named only if this many of its pairs are slow. One pair does not say which end is at fault.
inline constexpr std::int64_t kLeastPairsForGpu = 2;
/// In a class with more figures than this, a GPU is set against all of them, since its own pairs no longer move
/// the median.
inline constexpr std::int64_t kLargeClass = 1024;

inline record::Attributes all() {
  return {{"slow_pair", kSlowPair},          {"slow_pair_both_ways", kSlowPairBothWays},
          {"slow_host_copy", kSlowHostCopy}, {"slow_node_total", kSlowNodeTotal},
          {"least_of_pcie", kLeastOfPcie},   {"least_bytes_for_pcie", kLeastBytesForPcie},
          {"tests_to_fail", kTestsToFail},   {"least_pairs_for_gpu", kLeastPairsForGpu},
          {"large_class", kLargeClass}};
}

}  // namespace stallmap::peer::peer_threshold

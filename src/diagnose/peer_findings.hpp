#pragma once

#include "diagnose/peer_evidence.hpp"

namespace stallmap::diagnose {

// The first two also set each judged figure's share of its class's rate.

/// Slow GPUs, nodes and pairs, from the copies between GPUs.
std::vector<core::Finding> slow_pair_findings(PeerEvidence& evidence);
/// Slow ways to host memory.
std::vector<core::Finding> slow_host_findings(PeerEvidence& evidence);
/// What shows without any timing: missing paths, NVLinks that are down, memory far from its GPU.
std::vector<core::Finding> wiring_findings(const PeerEvidence& evidence);

}  // namespace stallmap::diagnose

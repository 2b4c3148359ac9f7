#pragma once

#include "collectives/links/judge/fabric.hpp"
#include "collectives/links/rows.hpp"

// Parts of sentences. Each is empty where its subject is not known.
namespace stallmap::links {

inline std::string through(const std::string& nic) {
  return nic.empty() ? "" : " through " + nic;
}

inline std::string from_memory(const std::string& memory) {
  if (memory == link_word::kGpuDirect) return " by GPUDirect RDMA";
  return memory.empty() ? "" : memory == link_word::kGpu ? " from GPU memory" : " from host memory";
}

inline std::string way_of(const Fabric& fabric, std::size_t node) {
  return through(fabric.nodes[node].nic) + from_memory(fabric.memory);
}

/// A finding's `direction`.
inline std::string direction_of(const Fabric& fabric, bool sends, bool receives) {
  return !fabric.directed ? "" : sends && receives ? "both" : sends ? link_word::kSend : link_word::kReceive;
}

}  // namespace stallmap::links

#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

// What `peer` records. fields() describes each member.
namespace stallmap::peer {

namespace peer_probe {
/// It has the tables "gpus" and "paths". Each of the others has "copies".
inline constexpr const char* kPaths = "paths";
inline constexpr const char* kHost = "host";
inline constexpr const char* kPairs = "pairs";
inline constexpr const char* kFabric = "fabric";
inline constexpr const char* kAtOnce = "at_once";
inline constexpr const char* kSizes = "sizes";
inline constexpr const char* kFan = "fan";
inline constexpr const char* kLocal = "local";
/// In the order in which they run. Those that are judged come first, in case time runs out.
inline constexpr std::array kTests{kHost, kPairs, kFabric, kAtOnce, kSizes, kFan, kLocal};
}  // namespace peer_probe

/// The words in the tables' columns.
namespace peer_word {
// path
inline constexpr const char* kPeerAccess = "peer_access";
inline constexpr const char* kIpc = "ipc";
inline constexpr const char* kFabric = "fabric";
inline constexpr const char* kStaged = "staged";
inline constexpr const char* kNone = "none";
// obstacle
inline constexpr const char* kNoPeerAccess = "no_peer_access";
inline constexpr const char* kMig = "mig";
inline constexpr const char* kHidden = "hidden";
inline constexpr const char* kIpcRefused = "ipc_refused";
inline constexpr const char* kFabricRefused = "fabric_refused";
// link: these, or one that begins with kNvlink or kPcie
inline constexpr const char* kNvlink = "NV";
inline constexpr const char* kNvswitch = "NVSwitch";
inline constexpr const char* kMultiNode = "NVLink between nodes";
inline constexpr const char* kPcie = "PCIe";
inline constexpr const char* kPcieSwitch = "PCIe through a switch";
inline constexpr const char* kAcrossSockets = "PCIe across NUMA nodes";
inline constexpr const char* kSameGpu = "same GPU";
inline constexpr const char* kUnknown = "unknown";
// measure
inline constexpr const char* kBandwidth = "bandwidth";
inline constexpr const char* kLatency = "latency";
// operation
inline constexpr const char* kRead = "read";
inline constexpr const char* kWrite = "write";
// engine
inline constexpr const char* kCopyEngine = "copy_engine";
inline constexpr const char* kKernel = "kernel";
// memory
inline constexpr const char* kGpu = "gpu";
inline constexpr const char* kPinned = "pinned";
inline constexpr const char* kPageable = "pageable";
// load
inline constexpr const char* kAlone = "alone";
inline constexpr const char* kBothWays = "both_ways";
inline constexpr const char* kAllAtOnce = "all_at_once";
inline constexpr const char* kAllToOne = "all_to_one";
inline constexpr const char* kOneToAll = "one_to_all";
}  // namespace peer_word

struct PeerGpuRow : record::ByName {
  std::int64_t gpu = 0;
  std::string host;
  std::int64_t rank = 0;
  std::string name;
  std::string uuid;
  std::string pci_address;
  std::string pci_bridges;
  std::int64_t numa_node = -1;
  std::int64_t memory_numa_node = -1;
  std::int64_t copy_engines = -1;
  std::int64_t mig = -1;
  std::int64_t max_pcie_generation = -1;
  std::int64_t max_pcie_width = -1;
  std::int64_t c2c = 0;
  std::int64_t nvlinks_up = -1;
  std::string nvlink_ends;
  std::string fabric_domain;

  static constexpr const char* kDescription =
      "One row for each GPU, or for each rank on a GPU that ranks share";
  static std::vector<record::Field<PeerGpuRow>> fields();
};

struct PeerPathRow : record::ByName {
  std::int64_t gpu = 0;
  std::int64_t peer = 0;
  std::string path;
  std::string link;
  std::string obstacle{};
  std::string detail{};

  static constexpr const char* kDescription = "How each GPU reaches the memory of each other one";
  static std::vector<record::Field<PeerPathRow>> fields();
};

/// What was copied how, between any two ends.
struct CopyTest : record::ByName {
  std::string measure;
  std::string operation;
  std::string engine;
  std::string memory;
  std::string load;

  /// The test of a row that extends it.
  [[nodiscard]] const CopyTest& how() const { return *this; }
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a defaulted comparison for a pointer
  auto operator<=>(const CopyTest&) const = default;
};

struct CopyRow : CopyTest {
  std::int64_t gpu = 0;
  std::int64_t peer = -1;
  std::int64_t bytes = 0;
  std::int64_t samples = 0;
  std::int64_t operations = 0;
  double seconds = NAN;
  double least_seconds = NAN;
  double most_seconds = NAN;

  static constexpr const char* kDescription = "One row for each timed and verified series of copies";
  static std::vector<record::Field<CopyRow>> fields();
};

// The rows below are conclusions.

struct CopyRateRow : CopyTest {
  std::string test;
  std::string host;
  std::string device;
  std::int64_t gpu = 0;
  std::int64_t peer = -1;
  std::string path;
  std::string link;
  std::int64_t bytes = 0;
  double seconds = NAN;
  double bytes_per_s = NAN;
  double of_class = NAN;

  static constexpr const char* kDescription =
      "The rate or latency of every copy, beside the typical one for its class of link";
  static std::vector<record::Field<CopyRateRow>> fields();
};

struct PeerTestRow : record::ByName {
  std::string test;
  std::string status;
  std::string reason;

  static constexpr const char* kDescription = "What became of each test";
  static std::vector<record::Field<PeerTestRow>> fields();
};

/// "the GPU at 0000:1b:00.0 on gpu017".
std::string gpu_label(const PeerGpuRow& gpu);

}  // namespace stallmap::peer

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/device.hpp"

// What `peer` needs of a GPU: memory that others can reach, and timed copies. These calls block for as long as
// the GPU takes, so they are made on threads that can be abandoned. Any thread may make them.
namespace stallmap::device {

/// An address that keeps its allocation or mapping alive.
struct Region {
  enum class Kind { gpu, pinned, pageable };

  std::shared_ptr<std::byte> start;
  Kind kind = Kind::gpu;
  /// The GPU that holds it, if this process allocated it there; else -1.
  int ordinal = -1;

  [[nodiscard]] Region at(base::Bytes offset) const { return {{start, start.get() + offset}, kind, ordinal}; }
};

struct Transfer {
  enum class Method {
    copy_engine,
    kernel,
    chase,  ///< one thread makes loads from `from`, each of which needs the one before
  };

  Region from;
  Region to;
  base::Bytes bytes = 0;  ///< a multiple of 16; for a chase, the window, which is a power of two
  Method method = Method::copy_engine;
  /// Whether a batch of small copies may be held back until all are queued, so that the host's pace is not
  /// timed. Not for a transfer that competes, or that the driver stages: its calls may block.
  bool gated = false;
  /// The transfers that this GPU drives at once, which must all find room on its SMs.
  int lanes = 1;
  std::uint64_t seed = 0;  ///< of the pattern in `from`, which a chase checks
};

struct BatchTime {
  int operations = 0;
  base::Seconds busy{};            ///< from its first operation to its last
  base::Seconds since_previous{};  ///< from the end of the batch before, so with any wait for its turn
};

/// A queue that repeats one transfer in batches, timed by the GPU.
class Lane : base::Immovable {
 public:
  virtual ~Lane() = default;
  /// Queues a batch, of fewer operations if that many cannot be timed. At most two may be outstanding. The
  /// first must be collected before the second is queued, since it may load code.
  virtual void enqueue(int operations) = 0;
  /// Waits for the oldest.
  virtual BatchTime collect() = 0;
  /// The loads of a chase that did not match the pattern. No batch may be outstanding.
  virtual std::uint64_t wrong_loads() = 0;
};

/// What CUDA says of the way to another GPU that this process sees.
struct PeerAccess {
  bool possible = false;
  int performance_rank = -1;
  bool native_atomics = false;  ///< between GPUs, only NVLink has these
};

/// Memory with a handle by which another process maps it. Without `region`, `problem` says why.
struct Shared {
  std::optional<Region> region;
  std::string handle{};
  std::string problem{};
  /// Whether the problem is CUDA's word that the two GPUs cannot reach each other.
  bool no_peer_access = false;
};

enum class Sharing { ipc, fabric };

struct CopierFacts {
  base::Bytes free_bytes = 0;
  int copy_engines = 0;
};

class Copier : base::Immovable {
 public:
  virtual ~Copier() = default;
  [[nodiscard]] virtual CopierFacts facts() const = 0;

  /// The GPU's own memory. For IPC there is always a region, and a `problem` if it has no handle. The memory
  /// must outlive every other process's mapping of it.
  virtual Shared allocate(base::Bytes size, Sharing sharing) = 0;
  /// Maps what another process allocated, for this GPU.
  virtual Shared open(const std::string& handle, base::Bytes size, Sharing sharing) = 0;
  /// Pins the first `size` bytes of pageable memory for as long as the result lives.
  virtual Region pin(const Region& host, base::Bytes size) = 0;

  [[nodiscard]] virtual PeerAccess peer_access(int peer_ordinal) const = 0;
  /// Lets this GPU reach the other's memory. Returns why not, or nothing.
  virtual std::string enable_peer(int peer_ordinal) = 0;

  /// These two take this GPU's own memory, and the pattern of copy_pattern.hpp.
  virtual void fill(const Region& region, base::Bytes size, std::uint64_t seed) = 0;
  virtual std::uint64_t count_wrong(const Region& region, base::Bytes size, std::uint64_t seed) = 0;

  /// The lane belongs to the calling thread.
  virtual std::unique_ptr<Lane> open_lane(const Transfer& transfer) = 0;
};

struct VisibleGpu {
  int ordinal = 0;
  Description description;
};

// These two need a cuda_status() that is ready.

/// The GPUs that stallmap can drive. It makes no context on any.
std::vector<VisibleGpu> visible_gpus();
std::shared_ptr<Copier> open_copier(int ordinal);

}  // namespace stallmap::device

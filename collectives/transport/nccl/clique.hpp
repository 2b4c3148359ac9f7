#pragma once

#include "collectives/transport/backend.hpp"
#include "collectives/transport/nccl/library.hpp"
#include "device/cuda/runtime.hpp"

namespace stallmap::transport::nccl {

/// A blocking communicator for a group, with its stream. A non-blocking one starts a thread for every call,
/// which would be in every latency. So its calls belong inside World::blocking().
class Clique : base::Immovable {
 public:
  /// Collective over the whole job. Null on a rank whose group is empty.
  static std::unique_ptr<Clique> connect(world::World& world, const Group& group);

  explicit Clique(const Library& loaded) : library(loaded) {}
  /// Aborts it, unless it was closed.
  ~Clique();

  /// Throws unless the call succeeded. Waits for it to take effect if NCCL_COMM_BLOCKING=0 has made it not
  /// block.
  void check(ncclResult_t result, const char* call) const;
  /// Whether the stream has drained. Throws on an error of the network.
  [[nodiscard]] bool idle() const;
  /// Collective over the group.
  void close(world::World& world);

  Library library;
  device::cuda::Stream stream;
  ncclComm_t handle = nullptr;

 private:
  [[nodiscard]] ncclResult_t state() const;
};

}  // namespace stallmap::transport::nccl

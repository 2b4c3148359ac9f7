#pragma once

#include <nccl.h>

#include <thread>

#include "simulated/cudart/stream.hpp"
#include "simulated/nccl/mesh.hpp"

struct ncclComm {
  /// Runs `work` now if the communicator blocks, and else a little later on another thread.
  ncclResult_t start(std::function<void()> work);
  /// Waits for that thread and for the kernels.
  void drain();

  stallmap::simulated::nccl::Mesh mesh;
  /// The premultiplied sums, which are numbered from ncclNumOps.
  std::vector<std::pair<ncclDataType_t, std::array<std::byte, 8>>> scalars;
  int gpu = 0;
  bool blocking = true;
  bool finalized = false;
  std::atomic<ncclResult_t> call_state = ncclSuccess;
  std::atomic<ncclResult_t> kernel_error = ncclSuccess;
  std::thread helper;
  stallmap::simulated::Marker last_kernel;
};

namespace stallmap::simulated::nccl {

/// Throws unless the communicator exists and can take another call.
ncclComm& ready(ncclComm_t communicator);

bool in_group();

}  // namespace stallmap::simulated::nccl

#include "collectives/communicator.hpp"

namespace stallmap::collectives {

std::unique_ptr<Communicator> connect_nccl(world::World& /*world*/) {
  throw core::UsageError(
      "this stallmap was built without nccl.h, so it can drive only one GPU; build it again with "
      "-DNCCL_ROOT=<NCCL's folder>");
}

}  // namespace stallmap::collectives

#include "collectives/transport/backend.hpp"
#include "collectives/transport/communicator.hpp"
#include "collectives/transport/wire.hpp"

namespace stallmap::transport {
namespace {

[[noreturn]] void refuse() {
  throw base::UsageError(
      "this stallmap was built without nccl.h, so it can drive only one GPU; build it again with "
      "-DNCCL_ROOT=<NCCL's folder>");
}

}  // namespace

std::unique_ptr<Communicator> connect_nccl(world::World& /*world*/, bool /*whole_job*/) {
  refuse();
}

std::unique_ptr<Backend> connect_nccl_backend(world::World& /*world*/, const Group& /*group*/,
                                              const Buffers& /*buffers*/) {
  refuse();
}

std::unique_ptr<Wire> connect_nccl_wire(world::World& /*world*/, const Group& /*group*/,
                                        const Buffers& /*buffers*/) {
  refuse();
}

record::Attributes describe_nccl(world::World& /*world*/) {
  refuse();
}

}  // namespace stallmap::transport

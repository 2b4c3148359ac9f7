#include "collectives/transport/wire.hpp"

namespace stallmap::transport {

OpenedWire open_verbs_wire(world::World& /*world*/, const Group& /*group*/, const VerbsPort& /*port*/,
                           device::Device* /*gpu*/) {
  return {
      .problem =
          "this stallmap was built without infiniband/verbs.h; install rdma-core's headers and build it again"};
}

}  // namespace stallmap::transport

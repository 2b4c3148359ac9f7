#include "collectives/transport/wire.hpp"
#include "base/part.hpp"
#include "collectives/transport/nccl/clique.hpp"

namespace stallmap::transport {
namespace {

class NcclWire final : public Wire {
 public:
  NcclWire(world::World& world, Buffers buffers, std::unique_ptr<nccl::Clique> clique)
      : world_(&world), buffers_(std::move(buffers)), clique_(std::move(clique)) {}

  void meet(int place, const Meeting& /*meeting*/) override { partner_ = place; }

  // The first call to each partner connects to it, and blocks.
  void send(base::Bytes size) override {
    world_->blocking("another node", [&](world::Pulse& /*pulse*/) {
      clique_->check(clique_->library.send(buffers_.send->data(), size, ncclUint8, partner_, clique_->handle,
                                           clique_->stream.get()),
                     "ncclSend");
    });
  }
  void receive(base::Bytes size) override {
    world_->blocking("another node", [&](world::Pulse& /*pulse*/) {
      clique_->check(clique_->library.receive(buffers_.receive->data(), size, ncclUint8, partner_,
                                              clique_->handle, clique_->stream.get()),
                     "ncclRecv");
    });
  }

  bool idle() override { return clique_->idle(); }
  void close() override { clique_->close(*world_); }
  [[nodiscard]] int round_trips_at_once() const override { return 8; }

 private:
  world::World* world_;
  Buffers buffers_;
  std::unique_ptr<nccl::Clique> clique_;
  int partner_ = 0;
};

}  // namespace

namespace part {

std::unique_ptr<Wire> connect_nccl_wire(world::World& world, const Group& group, const Buffers& buffers) {
  std::unique_ptr<nccl::Clique> clique = nccl::Clique::connect(world, group);
  return clique ? std::make_unique<NcclWire>(world, buffers, std::move(clique)) : nullptr;
}

}  // namespace part

STALLMAP_OFFER(connect_nccl_wire);

}  // namespace stallmap::transport

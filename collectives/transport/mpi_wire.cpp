#include <deque>

#include "collectives/transport/wire.hpp"
#include "world/mpi.hpp"
#include "world/tags.hpp"

namespace stallmap::transport {
namespace {

class MpiWire final : public Wire {
 public:
  MpiWire(world::World& world, Group group, Buffers buffers)
      : world_(&world), group_(std::move(group)), buffers_(std::move(buffers)) {}
  ~MpiWire() override {
    if (request_.pending) world_->abandon(std::make_shared<Buffers>(buffers_));
  }

  void meet(int place, const Meeting& /*meeting*/) override {
    partner_ = group_.ranks.at(static_cast<std::size_t>(place));
  }
  void send(base::Bytes size) override { queued_.emplace_back(true, static_cast<int>(size)); }
  void receive(base::Bytes size) override { queued_.emplace_back(false, static_cast<int>(size)); }

  bool idle() override {
    for (; mpi_->completed(request_); queued_.pop_front()) {
      if (queued_.empty()) return true;
      const auto [sends, size] = queued_.front();
      request_ = sends ? mpi_->send(buffers_.send->data(), size, partner_, world::tag::kWire)
                       : mpi_->receive(buffers_.receive->data(), size, partner_, world::tag::kWire);
    }
    return false;
  }

 private:
  world::World* world_;
  const world::Mpi* mpi_ = &world::mpi();
  Group group_;
  Buffers buffers_;
  int partner_ = 0;
  std::deque<std::pair<bool, int>> queued_;
  world::MpiRequest request_;
};

}  // namespace

std::unique_ptr<Wire> open_mpi_wire(world::World& world, const Group& group, const Buffers& buffers) {
  return group.ranks.empty() ? nullptr : std::make_unique<MpiWire>(world, group, buffers);
}

}  // namespace stallmap::transport

#include <deque>

#include "collectives/transport/wire.hpp"
#include "world/mpi_check.hpp"

namespace stallmap::transport {
namespace {

class MpiWire final : public Wire {
 public:
  MpiWire(world::World& world, Group group, Buffers buffers)
      : world_(&world), group_(std::move(group)), buffers_(std::move(buffers)) {}
  ~MpiWire() override {
    if (request_ != MPI_REQUEST_NULL) world_->abandon(std::make_shared<Buffers>(buffers_));
  }

  void meet(int place) override { partner_ = group_.ranks.at(static_cast<std::size_t>(place)); }
  void send(base::Bytes size) override { queued_.emplace_back(true, static_cast<int>(size)); }
  void receive(base::Bytes size) override { queued_.emplace_back(false, static_cast<int>(size)); }

  bool idle() override {
    for (; world::completed(request_); queued_.pop_front()) {
      if (queued_.empty()) return true;
      const auto [sends, size] = queued_.front();
      world::check_mpi(sends ? MPI_Isend(buffers_.send->data(), size, MPI_BYTE, partner_, world::tag::kWire,
                                         MPI_COMM_WORLD, &request_)
                             : MPI_Irecv(buffers_.receive->data(), size, MPI_BYTE, partner_, world::tag::kWire,
                                         MPI_COMM_WORLD, &request_),
                       sends ? "MPI_Isend" : "MPI_Irecv");
    }
    return false;
  }

 private:
  world::World* world_;
  Group group_;
  Buffers buffers_;
  int partner_ = MPI_PROC_NULL;
  std::deque<std::pair<bool, int>> queued_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace

std::unique_ptr<Wire> open_mpi_wire(world::World& world, const Group& group, const Buffers& buffers) {
  return group.ranks.empty() ? nullptr : std::make_unique<MpiWire>(world, group, buffers);
}

}  // namespace stallmap::transport

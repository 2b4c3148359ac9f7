#include <array>
#include <deque>
#include <span>

#include "base/error.hpp"
#include "collectives/transport/verbs/adapter.hpp"
#include "record/packing.hpp"

namespace stallmap::transport {
namespace {

using verbs::Adapter;

/// A transfer is cut into chunks, and each goes to the next queue pair that has room. So one on a crowded path
/// carries less, and holds the others up little.
class VerbsWire final : public Wire {
 public:
  VerbsWire(world::World& world, Group group, const VerbsPort& port, device::Device* gpu)
      : world_(&world), group_(std::move(group)), adapter_(port, gpu) {}

  [[nodiscard]] const std::string& how() const { return adapter_.how(); }

  void meet(int place, const Meeting& meeting) override {
    const int partner = group_.ranks.at(static_cast<std::size_t>(place));
    const std::size_t count = meeting.connections == Meeting::Connections::one ? 1 : Adapter::kMostQueuePairs;
    patience_ = std::min(meeting.patience, world_->timeout() / 3);
    const auto both = [&](bool own) {
      return world_->swap(partner, record::pack(own)) == record::pack(true) && own;
    };
    if (both(std::exchange(place_, place) == place && !lost_ && lanes_.size() == count)) return;
    renew(count);
    std::string own = record::pack(adapter_.address());
    for (const Lane& lane : lanes_) own += record::pack(lane.pair->qp_num);
    const std::string theirs = world_->swap(partner, own);
    record::Unpacker fields(theirs);
    partner_ = fields.take<verbs::Address>();
    bool ready = lanes_.size() == count;
    for (const Lane& lane : lanes_)
      ready =
          ready && !fields.empty() && adapter_.connect(lane.pair.get(), partner_, fields.take<std::uint32_t>());
    lost_ = !both(ready);
  }

  void send(base::Bytes size) override { enqueue(true, size); }
  void receive(base::Bytes size) override { enqueue(false, size); }
  [[nodiscard]] bool lost() const override { return lost_; }

  bool idle() override {
    if (lost_) return true;
    const bool moved = reap();
    for (; !lost_ && !queued_.empty(); queued_.pop_front()) {
      Transfer& next = queued_.front();
      if (next.sends ? !post(next) : arrived_ < next.left) break;
      if (!next.sends) arrived_ -= next.left;
    }
    if (queued_.empty() && in_flight_ == 0) return true;
    if (moved) moved_at_ = base::now();
    return lost_ = lost_ || base::now() - moved_at_ > patience_;
  }

 private:
  struct Lane {
    verbs::Owned<ibv_qp> pair;
    int in_flight = 0;
  };
  struct Transfer {
    bool sends;
    base::Bytes left;
    base::Bytes piece;
  };

  /// It also tells a completion of an earlier meeting.
  [[nodiscard]] std::uint64_t id_of(std::size_t lane) const {
    return meetings_ * Adapter::kMostQueuePairs + lane;
  }

  /// New queue pairs have new numbers, from which the fabric hashes new paths.
  void renew(std::size_t count) {
    lanes_.clear();
    ++meetings_;
    while (reap()) {
    }
    queued_.clear();
    arrived_ = in_flight_ = 0;
    while (lanes_.size() < count) {
      verbs::Owned<ibv_qp> pair = adapter_.make_queue_pair();
      bool ready = pair != nullptr;
      for (int posted = 0; ready && posted < Adapter::kReceiveDepth; ++posted)
        ready = Adapter::post_receive(pair.get(), id_of(lanes_.size()));
      if (!ready) return;
      lanes_.push_back({std::move(pair)});
    }
  }

  void enqueue(bool sends, base::Bytes size) {
    if (lost_) return;
    moved_at_ = window_began_ = base::now();
    window_ = 0;
    queued_.push_back({sends, size, base::round_up(base::divide_up(size, 4 * lanes_.size()), 4 * base::kKiB)});
  }

  /// Whether all of it is on its way.
  bool post(Transfer& transfer) {
    for (; transfer.left > 0 && in_flight_ < lanes_.size() * Adapter::kSendDepth; ++turn_) {
      const std::size_t number = turn_ % lanes_.size();
      Lane& lane = lanes_[number];
      if (lane.in_flight == Adapter::kSendDepth) continue;
      const base::Bytes size = std::min({transfer.left, transfer.piece, chunk_});
      if (!adapter_.post_write(lane.pair.get(), id_of(number), partner_, static_cast<std::uint32_t>(size)))
        return lost_ = true;
      ++lane.in_flight;
      ++in_flight_;
      transfer.left -= size;
      if (size == chunk_) grow_chunks();
    }
    return transfer.left == 0;
  }

  /// A fast link needs large chunks. On a slow one they would queue for longer than a packet may take.
  void grow_chunks() {
    if (++window_ < 2 * Adapter::kMostQueuePairs * Adapter::kSendDepth) return;
    const base::TimePoint now = base::now();
    if (now - std::exchange(window_began_, now) < std::chrono::milliseconds(20))
      chunk_ = std::min(2 * chunk_, Adapter::kHalf);
    window_ = 0;
  }

  /// Whether there were any completions.
  bool reap() {
    const int count = ibv_poll_cq(adapter_.completions(), static_cast<int>(done_.size()), done_.data());
    if (count < 0) lost_ = true;
    for (const ibv_wc& done : std::span(done_).first(static_cast<std::size_t>(std::max(count, 0)))) {
      if (done.wr_id < id_of(0)) continue;
      Lane& lane = lanes_.at(done.wr_id - id_of(0));
      if (done.status != IBV_WC_SUCCESS) {
        lost_ = true;
      } else if (done.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        arrived_ += ntohl(done.imm_data);
        lost_ = lost_ || !Adapter::post_receive(lane.pair.get(), done.wr_id);
      } else {
        --lane.in_flight;
        --in_flight_;
      }
    }
    return count > 0;
  }

  world::World* world_;
  Group group_;
  Adapter adapter_;
  std::vector<Lane> lanes_;
  std::array<ibv_wc, 32> done_{};
  verbs::Address partner_{};
  int place_ = -1;
  std::uint64_t meetings_ = 0;
  std::deque<Transfer> queued_;
  std::size_t in_flight_ = 0;
  std::size_t turn_ = 0;
  base::Bytes arrived_ = 0;
  base::Bytes chunk_ = 16 * base::kKiB;
  int window_ = 0;  ///< whole chunks posted since window_began_
  base::TimePoint window_began_;
  base::TimePoint moved_at_;
  base::Seconds patience_{};
  bool lost_ = false;
};

}  // namespace

OpenedWire open_verbs_wire(world::World& world, const Group& group, const VerbsPort& port,
                           device::Device* gpu) try {
  auto wire = std::make_unique<VerbsWire>(world, group, port, gpu);
  std::string how = wire->how();
  return {.wire = std::move(wire), .how = std::move(how)};
} catch (const base::Error& error) {
  return {.problem = error.what()};
}

}  // namespace stallmap::transport

#include <deque>
#include <thread>

#include "base/part.hpp"
#include "collectives/transport/backend.hpp"
#include "collectives/transport/nccl/clique.hpp"

namespace stallmap::transport {
namespace {

using base::Collective;
namespace cuda = device::cuda;

ncclDataType_t type_of(Element element) {
  // Headers before 2.24 lack the names of the 8-bit floats.
  constexpr std::array<int, kElementNames.size()> kTypes{ncclInt8,    ncclUint8,  ncclInt32,   ncclUint32,
                                                         ncclInt64,   ncclUint64, ncclFloat16, ncclFloat32,
                                                         ncclFloat64, 9,          10,          11};
  return static_cast<ncclDataType_t>(kTypes.at(static_cast<std::size_t>(element)));
}

/// As in nccl-tests, each turn moves on along the buffers, so that no cache flatters a small size.
class NcclBackend final : public Backend {
 public:
  NcclBackend(world::World& world, const Group& group, Buffers buffers, std::unique_ptr<nccl::Clique> clique)
      : world_(&world),
        rank_(group.place),
        ranks_(group.size()),
        buffers_(std::move(buffers)),
        clique_(std::move(clique)),
        nccl_(&clique_->library) {}

  [[nodiscard]] std::string obstacle(const Call& call) const override {
    if (call.element != Element::f8e4m3 && call.element != Element::f8e5m2) return "";
    if (nccl_->version < 22400) return "8-bit floats need NCCL 2.24 or later";
    return base::reduces(call.collective) && cuda::device_attribute(cudaDevAttrComputeCapabilityMajor) < 9
               ? "NCCL reduces 8-bit floats only on sm_90 or later"
               : "";
  }

  Layout prepare(const Call& call) override {
    call_ = call;
    const base::Shape shape(call.collective, call.requested, width_of(call.element),
                            static_cast<std::size_t>(ranks_));
    count_ = shape.count;
    block_ = count_ * width_of(call.element);
    stride_ = shape.bytes;
    places_ = stride_ > 0 ? buffers_.capacity / stride_ : 1;
    type_ = type_of(call.element);
    choose_operation();
    const base::Bytes own_part = call.in_place ? static_cast<base::Bytes>(rank_) * block_ : 0;
    // nccl-tests times sends and receives that overwrite each other's data, and does not check those.
    const bool pairwise = call.collective == Collective::alltoall || call.collective == Collective::sendrecv;
    const Layout layout{call.collective == Collective::all_gather ? own_part : 0,
                        call.collective == Collective::reduce_scatter ? own_part : 0,
                        !(pairwise && call.in_place)};
    input_ = static_cast<std::byte*>((call.in_place ? buffers_.receive : buffers_.send)->data()) +
             layout.input_offset;
    output_ = static_cast<std::byte*>(buffers_.receive->data()) + layout.output_offset;
    return layout;
  }

  void reserve_marks(std::size_t count) override {
    while (marks_.size() < count) marks_.emplace_back();
  }

  void begin_batch() override { clique_->check(nccl_->group_start(), "ncclGroupStart"); }
  void end_batch() override { clique_->check(nccl_->group_end(), "ncclGroupEnd"); }

  void issue(std::size_t turn) override {
    const std::byte* from = input_ + turn % places_ * stride_;
    std::byte* into = output_ + turn % places_ * stride_;
    ncclComm_t handle = clique_->handle;
    cudaStream_t stream = clique_->stream.get();
    switch (call_.collective) {
      case Collective::all_reduce:
        return clique_->check(nccl_->all_reduce(from, into, count_, type_, operation_, handle, stream),
                              "ncclAllReduce");
      case Collective::reduce_scatter:
        return clique_->check(nccl_->reduce_scatter(from, into, count_, type_, operation_, handle, stream),
                              "ncclReduceScatter");
      case Collective::all_gather:
        return clique_->check(nccl_->all_gather(from, into, count_, type_, handle, stream), "ncclAllGather");
      case Collective::broadcast:
        return clique_->check(nccl_->broadcast(from, into, count_, type_, call_.root, handle, stream),
                              "ncclBroadcast");
      case Collective::sendrecv:
        begin_batch();
        send_and_receive(from, (rank_ + 1) % ranks_, into, (rank_ + ranks_ - 1) % ranks_);
        return end_batch();
      case Collective::alltoall:
        // ncclAlltoAll, from 2.28, expands to the same.
        begin_batch();
        for (int peer = 0; peer < ranks_; ++peer, from += block_, into += block_)
          send_and_receive(from, peer, into, peer);
        return end_batch();
    }
  }

  void mark(std::size_t index) override {
    marks_[index].record(clique_->stream);
    reached_ = std::min(reached_, index);
    marked_ = index + 1;
  }

  void wait(world::Pulse& pulse) override {
    while (!clique_->idle()) {
      for (; reached_ < marked_ && marks_[reached_].poll().done; ++reached_) pulse.beat();
      std::this_thread::yield();
    }
    reached_ = marked_;
  }

  [[nodiscard]] base::Seconds between(std::size_t first_mark, std::size_t last_mark) const override {
    return marks_.at(last_mark).since(marks_.at(first_mark));
  }
  void close() override { clique_->close(*world_); }
  [[nodiscard]] std::string name() const override { return "nccl"; }

 private:
  void choose_operation() {
    if (call_.reduce != Reduce::mulsum) {
      operation_ =
          std::array{ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg}.at(static_cast<std::size_t>(call_.reduce));
      return;
    }
    // They end with the communicator.
    const auto [entry, added] = premultiplied_.try_emplace(call_.element);
    auto scalar = encode(call_.element, premultiplier(rank_));
    if (added) {
      clique_->check(nccl_->create_premultiplied_sum(&entry->second, scalar.data(), type_,
                                                     ncclScalarHostImmediate, clique_->handle),
                     "ncclRedOpCreatePreMulSum");
    }
    operation_ = entry->second;
  }

  void send_and_receive(const std::byte* from, int target, std::byte* into, int source) {
    nccl_->check(nccl_->send(from, count_, type_, target, clique_->handle, clique_->stream.get()), "ncclSend",
                 clique_->handle);
    nccl_->check(nccl_->receive(into, count_, type_, source, clique_->handle, clique_->stream.get()),
                 "ncclRecv", clique_->handle);
  }

  world::World* world_;
  int rank_;
  int ranks_;
  Buffers buffers_;
  std::deque<cuda::StreamEvent> marks_;
  /// After those two, so that its abort ends a kernel before anything waits for it.
  std::unique_ptr<nccl::Clique> clique_;
  const nccl::Library* nccl_;
  std::map<Element, ncclRedOp_t> premultiplied_;
  std::size_t marked_ = 0;
  std::size_t reached_ = 0;

  Call call_;
  std::size_t count_ = 0;
  base::Bytes block_ = 0;
  base::Bytes stride_ = 0;
  std::size_t places_ = 1;
  ncclDataType_t type_ = ncclFloat32;
  ncclRedOp_t operation_ = ncclSum;
  std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
};

}  // namespace

namespace part {

std::unique_ptr<Backend> connect_nccl_backend(world::World& world, const Group& group, const Buffers& buffers) {
  std::unique_ptr<nccl::Clique> clique = nccl::Clique::connect(world, group);
  return clique ? std::make_unique<NcclBackend>(world, group, buffers, std::move(clique)) : nullptr;
}

record::Attributes describe_nccl(world::World& world) {
  return nccl::load_everywhere(world).describe();
}

}  // namespace part

STALLMAP_OFFER(connect_nccl_backend);
STALLMAP_OFFER(describe_nccl);

}  // namespace stallmap::transport

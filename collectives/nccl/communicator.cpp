#include "collectives/communicator.hpp"

#include <deque>

#include "collectives/nccl/library.hpp"
#include "core/packing.hpp"
#include "device/cuda/release.hpp"
#include "device/cuda/runtime.hpp"

namespace stallmap::collectives {
namespace {

namespace cuda = device::cuda;

/// A non-blocking communicator: the only kind that NCCL promises can be aborted. Each call returns before its
/// work is in the stream, and no other call may be made until it is.
class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(world::World& world, const nccl::Library& library) : world_(&world), nccl_(library) {}

  /// The abort ends a kernel that waits for a missing peer. It must come before any cudaFree, which would wait
  /// for that kernel; `in_use_` keeps the buffers until then.
  ~NcclCommunicator() override {
    if (handle_ != nullptr) cuda::release([abort = nccl_.abort, handle = handle_] { abort(handle); });
  }

  /// Collective. Apart from the constructor so that the destructor runs if it fails.
  void connect() {
    ncclUniqueId id{};
    if (world_->is_root()) nccl_.check(nccl_.get_unique_id(&id), "ncclGetUniqueId");
    id = core::Unpacker(world_->broadcast(core::pack(id))).take<ncclUniqueId>();
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    nccl_.check(nccl_.init_rank(&handle_, world_->size(), id, world_->rank(), &config),
                "ncclCommInitRankConfig");
    await("NCCL to connect");
  }

  void all_reduce(Reduction reduction) override {
    queued_.push_back(std::move(reduction));
    issue();
  }

  void exchange(int partner, const Reduction& range) override {
    in_use_.push_back(range);
    // Outside a group, two sends would wait for each other.
    nccl_.check(nccl_.group_start(), "ncclGroupStart", handle_);
    nccl_.check(nccl_.send(static_cast<const float*>(range.input->data()) + range.first, range.count,
                           ncclFloat32, partner, handle_, stream_.get()),
                "ncclSend", handle_);
    nccl_.check(nccl_.receive(static_cast<float*>(range.output->data()) + range.first, range.count, ncclFloat32,
                              partner, handle_, stream_.get()),
                "ncclRecv", handle_);
    nccl_.check(nccl_.group_end(), "ncclGroupEnd", handle_);
    issuing_ = true;
  }

  core::Poll poll() override {
    const bool advanced = issue();
    if (issuing_ || !queued_.empty()) return {.advanced = advanced, .slack = kSlack};
    if (finished_.poll().done) {
      in_use_.clear();
      return {.done = true};
    }
    // NCCL runs without the host from here, and cannot end before its last input is there.
    const core::Poll input = last_input_ != nullptr ? last_input_->poll() : core::Poll{.done = true};
    if (!input.done) return input;
    return {.advanced = std::exchange(last_input_, nullptr) != nullptr, .slack = kSlack};
  }

  void close() override {
    nccl_.check(nccl_.finalize(handle_), "ncclCommFinalize", handle_);
    await("NCCL to close");
    nccl_.check(nccl_.destroy(std::exchange(handle_, nullptr)), "ncclCommDestroy");
  }

  [[nodiscard]] std::string backend() const override { return "nccl"; }
  [[nodiscard]] core::Attributes libraries() const override { return nccl_.describe(); }

 private:
  static constexpr double kSlack = 1.0 / 32;

  /// Whether the last call has taken effect. Network errors surface only here.
  [[nodiscard]] bool settled() const {
    ncclResult_t state = ncclSuccess;
    nccl_.check(nccl_.get_async_error(handle_, &state), "ncclCommGetAsyncError", handle_);
    nccl_.check(state, "NCCL", handle_);
    return state == ncclSuccess;
  }

  void await(const char* what) {
    world_->wait(what, world::WaitOn::peers, [&] { return core::Poll{.done = settled()}; });
  }

  /// Puts as many queued reductions into the stream as NCCL will take now. Returns whether it took any.
  bool issue() {
    bool advanced = false;
    while (settled()) {
      // Recorded any earlier, the event would come before the kernel in the stream.
      if (std::exchange(issuing_, false)) finished_.record(stream_);
      if (queued_.empty()) break;
      const Reduction& next = in_use_.emplace_back(std::move(queued_.front()));
      queued_.pop_front();
      last_input_ = next.after;
      if (next.after != nullptr) dynamic_cast<const cuda::StreamEvent&>(*next.after).hold_up(stream_);
      nccl_.check(nccl_.all_reduce(static_cast<const float*>(next.input->data()) + next.first,
                                   static_cast<float*>(next.output->data()) + next.first, next.count,
                                   ncclFloat32, ncclSum, handle_, stream_.get()),
                  "ncclAllReduce", handle_);
      issuing_ = advanced = true;
    }
    return advanced;
  }

  world::World* world_;
  nccl::Library nccl_;
  cuda::Stream stream_{cuda::Stream::Priority::high};
  cuda::StreamEvent finished_;
  std::deque<Reduction> queued_;
  std::vector<Reduction> in_use_;
  const device::Event* last_input_ = nullptr;
  bool issuing_ = false;
  ncclComm_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Communicator> connect_nccl(world::World& world) {
  auto communicator = std::make_unique<NcclCommunicator>(world, nccl::load_everywhere(world));
  world.agree("connecting NCCL", [&] { communicator->connect(); });
  return communicator;
}

}  // namespace stallmap::collectives

#include "device/cuda/copy_lane.hpp"

#include <array>
#include <atomic>
#include <thread>

#include "device/cuda/copy_launches.hpp"

namespace stallmap::device::cuda {
namespace {

/// Up to this size, queueing a copy can take longer than making it.
constexpr base::Bytes kLargestGated = 4 * base::kMiB;
/// A stream's queue is finite, and a call that finds it full would wait behind the gate.
constexpr int kMostGated = 32;
constexpr int kMostCopies = 256;
constexpr int kMostLoads = 1 << 14;

void* seen_from_gpu(const Region& region) {
  void* address = region.start.get();
  if (region.kind == Region::Kind::pinned)
    check(cudaHostGetDevicePointer(&address, region.start.get(), 0), "cudaHostGetDevicePointer");
  return address;
}

cudaMemcpyKind direction_of(const Transfer& transfer) {
  if (transfer.from.kind != Region::Kind::gpu) return cudaMemcpyHostToDevice;
  return transfer.to.kind != Region::Kind::gpu ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
}

class CudaLane final : public Lane {
 public:
  CudaLane(Transfer transfer, LaneKit kit) : transfer_(std::move(transfer)), kit_(std::move(kit)) {
    if (transfer_.method == Transfer::Method::chase) reset_counter(kit_.counter, stream_);
  }

  void enqueue(int operations) override {
    const bool chase = transfer_.method == Transfer::Method::chase;
    // Code is loaded at its first use, and that would wait for the gate.
    const bool gated = queued_ > 0 && !chase && transfer_.gated && transfer_.bytes <= kLargestGated;
    Batch& batch = batches_.at(queued_++ % batches_.size());
    batch.operations = std::clamp(operations, 1, chase ? kMostLoads : (gated ? kMostGated : kMostCopies));

    const std::atomic_ref opened(*reinterpret_cast<std::uint32_t*>(kit_.gate.start.get()));
    if (gated) {
      check(launch_gate(stream_.get(), static_cast<std::uint32_t*>(seen_from_gpu(kit_.gate)), opened + 1),
            "launching the gate");
    }
    batch.start.record(stream_);
    queue(batch.operations);
    batch.end.record(stream_);
    if (gated) ++opened;
  }

  BatchTime collect() override {
    const Batch& batch = batches_.at(collected_ % batches_.size());
    const StreamEvent& previous =
        collected_ == 0 ? batch.start : batches_.at((collected_ - 1) % batches_.size()).end;
    ++collected_;
    sleep_until(batch.end);
    return {batch.operations, batch.end.since(batch.start), batch.end.since(previous)};
  }

  std::uint64_t wrong_loads() override {
    return transfer_.method == Transfer::Method::chase ? read_counter(kit_.counter, stream_) : 0;
  }

 private:
  struct Batch {
    StreamEvent start;
    StreamEvent end;
    int operations = 0;
  };

  void queue(int operations) {
    if (transfer_.method == Transfer::Method::chase) {
      check(launch_chase(stream_.get(), seen_from_gpu(transfer_.from), transfer_.bytes, transfer_.seed,
                         operations, reinterpret_cast<unsigned long long*>(kit_.counter.start.get())),
            "launching the pointer chase");
    } else if (transfer_.method == Transfer::Method::kernel) {
      const Grid grid{stream_.get(), std::max(kit_.multiprocessors / transfer_.lanes, 1)};
      const void* from = seen_from_gpu(transfer_.from);
      void* to = seen_from_gpu(transfer_.to);
      for (int i = 0; i < operations; ++i)
        check(launch_copy(grid, from, to, transfer_.bytes), "launching the copy kernel");
    } else {
      for (int i = 0; i < operations; ++i) copy_by_engine();
    }
  }

  void copy_by_engine() {
    const Region& from = transfer_.from;
    const Region& to = transfer_.to;
    if (from.ordinal >= 0 && to.ordinal >= 0 && from.ordinal != to.ordinal) {
      check(cudaMemcpyPeerAsync(to.start.get(), to.ordinal, from.start.get(), from.ordinal, transfer_.bytes,
                                stream_.get()),
            "cudaMemcpyPeerAsync");
    } else {
      check(cudaMemcpyAsync(to.start.get(), from.start.get(), transfer_.bytes, direction_of(transfer_),
                            stream_.get()),
            "cudaMemcpyAsync");
    }
  }

  Transfer transfer_;
  LaneKit kit_;
  Stream stream_;
  /// Two outstanding, and the one before them.
  std::array<Batch, 3> batches_;
  std::size_t queued_ = 0;
  std::size_t collected_ = 0;
};

}  // namespace

std::unique_ptr<Lane> make_lane(const Transfer& transfer, const LaneKit& kit) {
  return std::make_unique<CudaLane>(transfer, kit);
}

void sleep_until(const StreamEvent& event) {
  while (!event.poll().done) std::this_thread::sleep_for(std::chrono::microseconds(100));
  // The next launch must not report "not ready" as its own error.
  static_cast<void>(cudaGetLastError());
}

void reset_counter(const Region& counter, const Stream& stream) {
  check(cudaMemsetAsync(counter.start.get(), 0, sizeof(std::uint64_t), stream.get()), "cudaMemsetAsync");
}

std::uint64_t read_counter(const Region& counter, const Stream& stream) {
  std::uint64_t count = 0;
  check(cudaMemcpyAsync(&count, counter.start.get(), sizeof count, cudaMemcpyDeviceToHost, stream.get()),
        "cudaMemcpyAsync");
  check(cudaStreamSynchronize(stream.get()), "work on the GPU");
  return count;
}

}  // namespace stallmap::device::cuda

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/part.hpp"
#include "device/copier.hpp"
#include "device/cuda/copy_lane.hpp"
#include "device/cuda/copy_launches.hpp"
#include "device/cuda/fabric_memory.hpp"
#include "device/cuda/identity.hpp"
#include "device/cuda/release.hpp"
#include "device/locality.hpp"
#include "record/packing.hpp"

namespace stallmap::device {
namespace {

using cuda::check;

/// Why an optional call failed. The error is cleared, or the next launch would report it as its own.
std::string refusal(cudaError_t code, const char* call) {
  static_cast<void>(cudaGetLastError());
  return fmt::format("{} gave {}", call, cudaGetErrorName(code));
}

class CudaCopier final : public Copier {
 public:
  explicit CudaCopier(int ordinal) : ordinal_(ordinal) {
    select();
    kit_ = {attribute(cudaDevAttrMultiProcessorCount),
            pin(allocate_near(base::page_size(), -1).region, base::page_size()),
            own_memory(sizeof(std::uint64_t))};
  }

  [[nodiscard]] CopierFacts facts() const override {
    select();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return {free, attribute(cudaDevAttrAsyncEngineCount)};
  }

  Shared allocate(base::Bytes size, Sharing sharing) override {
    select();
    if (sharing == Sharing::fabric) return cuda::allocate_on_fabric(ordinal_, size);
    // A handle stands for a whole block of the driver's, which smaller allocations would share.
    const Region region = own_memory(base::round_up(size, 2 * base::kMiB));
    cudaIpcMemHandle_t handle{};
    const cudaError_t code = cudaIpcGetMemHandle(&handle, region.start.get());
    if (code != cudaSuccess) return {.region = region, .problem = refusal(code, "cudaIpcGetMemHandle")};
    return {region, record::pack(handle)};
  }

  Shared open(const std::string& handle, base::Bytes size, Sharing sharing) override {
    select();
    if (sharing == Sharing::fabric) return cuda::open_on_fabric(ordinal_, handle, size);
    void* address = nullptr;
    const cudaError_t code = cudaIpcOpenMemHandle(&address, record::Unpacker(handle).take<cudaIpcMemHandle_t>(),
                                                  cudaIpcMemLazyEnablePeerAccess);
    if (code != cudaSuccess) {
      return {.region = {},
              .problem = refusal(code, "cudaIpcOpenMemHandle"),
              .no_peer_access = code == cudaErrorPeerAccessUnsupported || code == cudaErrorTooManyPeers};
    }
    const auto close = [ordinal = ordinal_](std::byte* start) {
      cudaSetDevice(ordinal);  // release() takes the caller's GPU, and a new thread's is GPU 0
      cuda::release([start] { cudaIpcCloseMemHandle(start); });
    };
    return {Region{{static_cast<std::byte*>(address), close}}};
  }

  Region pin(const Region& host, base::Bytes size) override {
    select();
    const cudaError_t code = cudaHostRegister(host.start.get(), size, cudaHostRegisterMapped);
    if (code == cudaErrorMemoryAllocation) {
      throw base::UsageError(fmt::format(
          "cannot pin {} of host memory; ask for more memory, or use smaller copies (stallmap peer --size)",
          base::format_size(size)));
    }
    check(code, "cudaHostRegister");
    const auto unpin = [ordinal = ordinal_, pages = host.start](std::byte* start) {
      cudaSetDevice(ordinal);
      cuda::release([pages, start] { cudaHostUnregister(start); });
    };
    return {{host.start.get(), unpin}, Region::Kind::pinned};
  }

  [[nodiscard]] PeerAccess peer_access(int peer_ordinal) const override {
    int possible = 0;
    check(cudaDeviceCanAccessPeer(&possible, ordinal_, peer_ordinal), "cudaDeviceCanAccessPeer");
    if (possible == 0) return {};
    const auto ask = [&](cudaDeviceP2PAttr what) {
      int value = 0;
      check(cudaDeviceGetP2PAttribute(&value, what, ordinal_, peer_ordinal), "cudaDeviceGetP2PAttribute");
      return value;
    };
    return {true, ask(cudaDevP2PAttrPerformanceRank), ask(cudaDevP2PAttrNativeAtomicSupported) != 0};
  }

  std::string enable_peer(int peer_ordinal) override {
    select();
    const cudaError_t code = cudaDeviceEnablePeerAccess(peer_ordinal, 0);
    const std::string problem = refusal(code, "cudaDeviceEnablePeerAccess");
    return code == cudaSuccess || code == cudaErrorPeerAccessAlreadyEnabled ? "" : problem;
  }

  void fill(const Region& region, base::Bytes size, std::uint64_t seed) override {
    select();
    const cuda::Stream stream;
    cuda::StreamEvent filled;
    check(cuda::launch_write_pattern(whole_gpu(stream), region.start.get(), size, seed), "launching a fill");
    filled.record(stream);
    cuda::sleep_until(filled);
  }

  std::uint64_t count_wrong(const Region& region, base::Bytes size, std::uint64_t seed) override {
    select();
    const cuda::Stream stream;
    cuda::reset_counter(kit_.counter, stream);
    check(cuda::launch_check_pattern(whole_gpu(stream), region.start.get(), size, seed,
                                     reinterpret_cast<unsigned long long*>(kit_.counter.start.get())),
          "launching a check");
    return cuda::read_counter(kit_.counter, stream);
  }

  std::unique_ptr<Lane> open_lane(const Transfer& transfer) override {
    select();
    return cuda::make_lane(transfer, kit_);
  }

 private:
  /// The current GPU is the thread's own setting.
  void select() const { check(cudaSetDevice(ordinal_), "cudaSetDevice"); }

  [[nodiscard]] int attribute(cudaDeviceAttr what) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, what, ordinal_), "cudaDeviceGetAttribute");
    return value;
  }

  [[nodiscard]] cuda::Grid whole_gpu(const cuda::Stream& stream) const {
    return {stream.get(), 2 * kit_.multiprocessors};
  }

  [[nodiscard]] Region own_memory(base::Bytes size) const {
    auto memory = std::make_shared<cuda::DeviceMemory>(size);
    auto* const start = memory->as<std::byte>();
    const auto release = [ordinal = ordinal_, owner = std::move(memory)](std::byte* /*start*/) {
      cudaSetDevice(ordinal);  // for the owner, which goes with this function
    };
    return {{start, release}, Region::Kind::gpu, ordinal_};
  }

  int ordinal_;
  cuda::LaneKit kit_;
};

}  // namespace

namespace part {

std::vector<VisibleGpu> visible_gpus() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  std::vector<VisibleGpu> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int major = 0;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, ordinal), "cudaDeviceGetAttribute");
    // A workstation's old display card is no reason to refuse the rest.
    if (major >= 8) gpus.push_back({ordinal, identify(ordinal)});
  }
  return gpus;
}

std::shared_ptr<Copier> open_copier(int ordinal) {
  return std::make_shared<CudaCopier>(ordinal);
}

}  // namespace part

STALLMAP_OFFER(visible_gpus);
STALLMAP_OFFER(open_copier);

}  // namespace stallmap::device

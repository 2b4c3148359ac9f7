#include <algorithm>

#include "device/cuda/release.hpp"
#include "gpu/cuda/cuda_trial.hpp"

namespace stallmap::gpu {
namespace {

constexpr int kHost = cudaCpuDeviceId;

#if CUDART_VERSION >= 13000
cudaMemLocation place(int device) {
  return device == kHost ? cudaMemLocation{cudaMemLocationTypeHost, 0}
                         : cudaMemLocation{cudaMemLocationTypeDevice, device};
}
cudaError_t prefetch(const void* memory, base::Bytes size, int device, cudaStream_t stream) {
  return cudaMemPrefetchAsync(memory, size, place(device), 0, stream);
}
#else
int place(int device) {
  return device;
}
cudaError_t prefetch(const void* memory, base::Bytes size, int device, cudaStream_t stream) {
  return cudaMemPrefetchAsync(memory, size, device, stream);
}
#endif

struct FreeManaged {
  void operator()(std::byte* memory) const {
    cuda::release([memory] { cudaFree(memory); });
  }
};

class ManagedTrial final : public CudaTrial {
 public:
  ManagedTrial(const cuda::Stream& stream, ManagedPlacement placement, ManagedAccess access, base::Bytes size,
               const GpuSpecRow& gpu)
      : CudaTrial(stream),
        placement_(placement),
        skewed_(access == ManagedAccess::skewed),
        size_(base::round_up(size, 64 * base::kKiB)),
        most_resident_(base::round_up(static_cast<base::Bytes>(gpu.free_bytes) / 4, 2 * base::kMiB)) {
    void* memory = nullptr;
    cuda::check(cudaGetDevice(&device_), "cudaGetDevice");
    cuda::check(cudaMallocManaged(&memory, size_, cudaMemAttachGlobal), "cudaMallocManaged");
    memory_.reset(static_cast<std::byte*>(memory));
    if (placement == ManagedPlacement::host_mapped) {
      cuda::check(cudaMemAdvise(memory, size_, cudaMemAdviseSetPreferredLocation, place(kHost)),
                  "cudaMemAdvise");
      cuda::check(cudaMemAdvise(memory, size_, cudaMemAdviseSetAccessedBy, place(device_)), "cudaMemAdvise");
    }
    launched(launch::fill_words(queue(), memory, size_));
  }
  [[nodiscard]] double work() const override { return static_cast<double>(size_); }
  [[nodiscard]] bool repeatable() const override { return false; }

 private:
  void move(base::Bytes first, base::Bytes size, int device) const {
    cuda::check(prefetch(memory_.get() + first, size, device, queue()), "cudaMemPrefetchAsync");
  }
  void queue_preparation() override { move(0, size_, kHost); }

  /// Memory that the GPU cannot hold at once is prefetched in parts. Skewed reads have no next part, so they
  /// get the first, which holds the hot tenth.
  void queue_launch() override {
    for (base::Bytes first = 0; first < size_; first += most_resident_) {
      const base::Bytes part = std::min(most_resident_, size_ - first);
      if (placement_ == ManagedPlacement::prefetch && (first == 0 || !skewed_)) move(first, part, device_);
      launched(launch::read_words(queue(), memory_.get(), size_, first, part, skewed_, wrong()));
    }
  }

  ManagedPlacement placement_;
  bool skewed_;
  base::Bytes size_;
  base::Bytes most_resident_;
  int device_ = 0;
  std::unique_ptr<std::byte, FreeManaged> memory_;
};

}  // namespace

std::unique_ptr<Trial> managed_trial(const cuda::Stream& stream, ManagedPlacement placement,
                                     ManagedAccess access, base::Bytes size, const GpuSpecRow& gpu) {
  return std::make_unique<ManagedTrial>(stream, placement, access, size, gpu);
}

}  // namespace stallmap::gpu

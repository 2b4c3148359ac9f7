#include <fmt/format.h>

#include "base/error.hpp"
#include "device/cuda/identity.hpp"
#include "device/cuda/trainer.hpp"
#include "device/cuda_part.hpp"

namespace stallmap::device {
namespace {

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// As nvidia-smi prints it.
std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  std::size_t position = 0;
  for (const char byte : uuid.bytes) {
    if (position == 0 || (position >= 4 && position <= 10 && position % 2 == 0)) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    ++position;
  }
  return text;
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : description_(identify(ordinal)) {
    cuda::check(cudaSetDevice(ordinal), "cudaSetDevice");
  }

  [[nodiscard]] Description describe() const override { return description_; }
  [[nodiscard]] bool emulated() const override { return false; }
  void make_current() const override { cuda::check(cudaSetDevice(description_.ordinal), "cudaSetDevice"); }
  [[nodiscard]] base::Bytes free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    cuda::check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return free;
  }
  std::shared_ptr<Memory> allocate(base::Bytes size) override {
    return std::make_shared<cuda::DeviceMemory>(size);
  }
  std::shared_ptr<base::AlignedBuffer> allocate_staging(base::Bytes size) override {
    return cuda::allocate_pinned(size);
  }
  std::unique_ptr<Trainer> make_trainer(base::Bytes batch_size, std::size_t buckets) override {
    auto blas = std::make_shared<cuda::Blas>();
    description_.libraries.merge(blas->describe());
    return cuda::make_trainer(std::move(blas), batch_size, buckets);
  }

 private:
  Description description_;
};

}  // namespace

Description identify(int ordinal) {
  cudaDeviceProp properties{};
  cuda::check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
  if (properties.major < 8) {
    throw base::UsageError(fmt::format(
        "the {} is sm_{}{}, and stallmap needs sm_80 or later; stallmap run --device emulated needs no GPU",
        properties.name, properties.major, properties.minor));
  }
  int driver = 0;
  int runtime = 0;
  cuda::check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  cuda::check(cudaRuntimeGetVersion(&runtime), "cudaRuntimeGetVersion");
  // The stand-ins for tests give themselves away, so that their timings cannot pass for a GPU's.
  return {std::string_view(properties.name).starts_with("Simulated") ? "simulated" : "cuda",
          properties.name,
          uuid_text(properties.uuid),
          fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID,
                      properties.pciDeviceID),
          {{"cuda_driver", version_text(driver)},
           {"cuda_runtime", version_text(runtime)},
           {"cuda_runtime_path", cuda_part().path_of("cudaGetDeviceCount")},
           {"cuda_part_path", cuda_part().path()}},
          ordinal,
          properties.totalGlobalMem};
}

namespace part {

CudaStatus cuda_status() {
  using State = CudaStatus::State;
  int gpus = 0;  // left unwritten on failure
  int driver = 0;
  const cudaError_t code = cudaGetDeviceCount(&gpus);
  cudaDriverGetVersion(&driver);
  if (code == cudaSuccess && gpus > 0) return {State::ready, gpus};
  if (code == cudaSuccess || code == cudaErrorNoDevice) {
    return {
        State::none_visible, 0,
        "the NVIDIA driver shows no GPU; ask Slurm for some (--gpus-per-node) and check CUDA_VISIBLE_DEVICES"};
  }
  const State without_driver = has_nvidia_hardware() ? State::broken : State::absent;
  if (code == cudaErrorStubLibrary) {
    return {without_driver, 0, "libcuda is the toolkit's stub; take its stubs folder off LD_LIBRARY_PATH"};
  }
  if (code != cudaErrorInsufficientDriver)
    return {State::broken, 0, "CUDA cannot start: " + cuda::explain(code),
            code != cudaErrorCompatNotSupportedOnDevice && code != cudaErrorDevicesUnavailable};
  // Only the version tells a missing driver from an old one.
  if (driver == 0) return {without_driver, 0, "no NVIDIA driver is loaded", true};
  return {
      State::broken, 0,
      fmt::format("the NVIDIA driver supports CUDA {}, but stallmap was built with {}; update the driver, or "
                  "build with that toolkit",
                  version_text(driver), version_text(CUDART_VERSION))};
}

std::unique_ptr<Device> open_cuda(int ordinal) {
  return std::make_unique<CudaDevice>(ordinal);
}

}  // namespace part

STALLMAP_OFFER(cuda_status);
STALLMAP_OFFER(open_cuda);

}  // namespace stallmap::device

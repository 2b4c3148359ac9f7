#include "base/error.hpp"
#include "device/copier.hpp"
#include "device/device.hpp"

namespace stallmap::device {

CudaStatus cuda_status() {
  return {has_nvidia_hardware() ? CudaStatus::State::broken : CudaStatus::State::absent, 0,
          "this stallmap was built without CUDA; build it again with nvcc on PATH"};
}

std::unique_ptr<Device> open_cuda(int /*ordinal*/) {
  throw base::UsageError(cuda_status().problem);
}

std::vector<VisibleGpu> visible_gpus() {
  return {};
}

std::shared_ptr<Copier> open_copier(int /*ordinal*/) {
  throw base::UsageError(cuda_status().problem);
}

}  // namespace stallmap::device

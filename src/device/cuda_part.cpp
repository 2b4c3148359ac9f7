#include "device/cuda_part.hpp"

#include "device/copier.hpp"
#include "device/device.hpp"

namespace stallmap::device {

const base::Part& cuda_part() {
  if (!base::Part::built("cuda"))
    throw base::UsageError("this stallmap was built without CUDA; build it again with nvcc on PATH");
  static const base::Part part(
      "cuda", "install stallmap again, or put the CUDA toolkit's lib folder on LD_LIBRARY_PATH");
  return part;
}

CudaStatus cuda_status() {
  try {
    return in_cuda_part<decltype(cuda_status)>("cuda_status")();
  } catch (const base::UsageError& error) {
    return {.state = has_nvidia_hardware() ? CudaStatus::State::broken : CudaStatus::State::absent,
            .problem = error.what()};
  }
}

std::unique_ptr<Device> open_cuda(int ordinal) {
  return in_cuda_part<decltype(open_cuda)>("open_cuda")(ordinal);
}

std::vector<VisibleGpu> visible_gpus() {
  return in_cuda_part<decltype(visible_gpus)>("visible_gpus")();
}

std::shared_ptr<Copier> open_copier(int ordinal) {
  return in_cuda_part<decltype(open_copier)>("open_copier")(ordinal);
}

}  // namespace stallmap::device

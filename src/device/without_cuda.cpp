#include "core/error.hpp"
#include "device/copier.hpp"
#include "device/device.hpp"

namespace stallmap::device {

CudaSurvey survey_cuda() {
  return {has_nvidia_hardware() ? CudaSurvey::State::broken : CudaSurvey::State::absent, 0,
          "this stallmap was built without CUDA; build it again with nvcc on PATH"};
}

std::unique_ptr<Device> open_cuda(int /*ordinal*/) {
  throw core::UsageError(survey_cuda().problem);
}

std::vector<VisibleGpu> visible_gpus() {
  return {};
}

std::shared_ptr<Copier> open_copier(int /*ordinal*/) {
  throw core::UsageError(survey_cuda().problem);
}

}  // namespace stallmap::device

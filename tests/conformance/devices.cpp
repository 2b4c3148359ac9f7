#include "conformance/devices.hpp"

#include <stdexcept>

#include "support/mpi_world.hpp"

namespace stallmap::test {

std::vector<std::string> device_kinds() {
#ifdef STALLMAP_CONFORMANCE_GPU
  return {"emulated", "gpu"};
#else
  return {"emulated"};
#endif
}

std::unique_ptr<device::Device> open_device(const std::string& kind) {
  if (kind == "emulated") return device::open_emulated();
  const device::CudaSurvey survey = device::survey_cuda();
  if (survey.gpus == 0) throw std::runtime_error(survey.problem);
  return device::open_cuda(job_world().rank() % survey.gpus);
}

}  // namespace stallmap::test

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
  const device::CudaStatus status = device::cuda_status();
  if (status.gpus == 0) throw std::runtime_error(status.problem);
  return device::open_cuda(job_world().rank() % status.gpus);
}

}  // namespace stallmap::test

#include "base/error.hpp"
#include "device/gpu_facts.hpp"
#include "device/monitor.hpp"

namespace stallmap::device {

GpuFacts gpu_facts(const std::string& /*uuid*/) {
  return {};
}

std::unique_ptr<Monitor> open_monitor(const Description& /*gpu*/) {
  throw base::UsageError("this stallmap was built without nvml.h; build it again with NVML_INCLUDE_DIR set");
}

}  // namespace stallmap::device

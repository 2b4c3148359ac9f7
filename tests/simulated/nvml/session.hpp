#pragma once

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <type_traits>

#include "simulated/model/gpu.hpp"

namespace stallmap::simulated::nvml {

/// Checks that NVML has been started and the handle is good. A GPU with the fault gpu_lost falls off the bus a
/// second after the start.
nvmlReturn_t check(nvmlDevice_t device, int& gpu);

/// Since NVML was first started in this process.
double seconds();

/// Sets *value to answer(gpu).
template <class Value, class Answer>
nvmlReturn_t reply(nvmlDevice_t device, Value* value, const Answer& answer) {
  int gpu = 0;
  if (const nvmlReturn_t result = check(device, gpu); result != NVML_SUCCESS) return result;
  if (value == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  if constexpr (std::is_invocable_v<Answer, int, Value&>) {
    return answer(gpu, *value);
  } else {
    *value = static_cast<Value>(answer(gpu));
    return NVML_SUCCESS;
  }
}

/// A counter that stood at 7 and then rises by the fault's value every tenth of a second.
unsigned long long error_counter(const char* fault, int gpu);

/// The GPU at the far end of each of a GPU's links; -1 for a switch.
std::vector<int> nvlink_ends(int gpu);

}  // namespace stallmap::simulated::nvml

#pragma once

#include "device/copier.hpp"

// Memory that GPUs on other nodes map over NVLink. Only the driver API has it, from CUDA 12.4 on, and it is
// reached through the runtime, so that stallmap does not link libcuda. `ordinal` must be the current GPU.
namespace stallmap::device::cuda {

Shared allocate_on_fabric(int ordinal, base::Bytes size);
Shared open_on_fabric(int ordinal, const std::string& handle, base::Bytes size);

}  // namespace stallmap::device::cuda

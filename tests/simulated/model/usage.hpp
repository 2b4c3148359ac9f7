#pragma once

#include <cstddef>

namespace stallmap::simulated {

/// What this process has done with a GPU so far. Work under way counts in proportion.
struct Usage {
  double busy_seconds = 0;  ///< kernels and GEMMs
  double gemm_seconds = 0;
  double device_bytes = 0;  ///< to and from the GPU's memory; hits in L2 do not count
  std::size_t memory_in_use = 0;
};

}  // namespace stallmap::simulated

/// Exported by the cudart stand-in, for the NVML stand-in.
extern "C" void stallmap_simulated_usage(int gpu, stallmap::simulated::Usage* usage);

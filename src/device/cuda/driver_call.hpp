#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace stallmap::device::cuda {

/// A function of the driver, as it was in that version of CUDA. Null if the driver lacks it.
template <class Function>
Function* driver_call(const char* name, [[maybe_unused]] unsigned version) {
  void* address = nullptr;
  cudaDriverEntryPointQueryResult found = cudaDriverEntryPointSymbolNotFound;
#if CUDART_VERSION >= 12050
  const cudaError_t code = cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, &found);
#else
  const cudaError_t code = cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, &found);
#endif
  static_cast<void>(cudaGetLastError());
  return code == cudaSuccess && found == cudaDriverEntryPointSuccess ? reinterpret_cast<Function*>(address)
                                                                     : nullptr;
}

}  // namespace stallmap::device::cuda

#pragma once

#include <cublas_v2.h>
#include <fmt/format.h>

#include "base/installation.hpp"
#include "base/shared_library.hpp"

namespace stallmap::device::cuda {

/// Loads libcublas or libcublasLt. The calls that stallmap makes are the same in versions 12 and 13, and each
/// has its own copy of the runtime, so a build with CUDA 12 takes either.
inline base::SharedLibrary load_blas_library(const char* name) {
  base::SharedLibrary::Search search{{fmt::format("{}.so.{}", name, CUBLAS_VER_MAJOR)},
                                     base::installed_gpu_folders()};
  if constexpr (CUBLAS_VER_MAJOR == 12) search.sonames.push_back(fmt::format("{}.so.13", name));
  return {search,
          fmt::format("put the CUDA toolkit's lib folder on LD_LIBRARY_PATH, or install PyTorch for CUDA {} "
                      "in the Python environment that holds stallmap",
                      CUBLAS_VER_MAJOR)};
}

}  // namespace stallmap::device::cuda

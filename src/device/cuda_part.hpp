#pragma once

#include <string>

#include "base/error.hpp"
#include "base/part.hpp"

namespace stallmap::device {

/// All of stallmap that calls the CUDA runtime: every module's cuda/, nccl/ and cufile/ folders. The first call
/// loads it, or throws a UsageError that says why it cannot.
const base::Part& cuda_part();

/// The CUDA part's definition of the function of that name. `lack` is the error if the build left it out.
template <class Function>
Function& in_cuda_part(const char* function, const char* lack = "the CUDA part is not from this build") {
  auto* const definition = cuda_part().offered<Function>(function);
  if (definition == nullptr) throw base::UsageError(lack);
  return *definition;
}

}  // namespace stallmap::device

#pragma once

#include <dlfcn.h>
#include <pmix.h>

#include <cstring>

#include "base/files.hpp"

namespace stallmap::world {

inline constexpr const char* kPmixLibrary = "libpmix.so.2";

/// The library's handle, if MPI has loaded and started it.
inline void* started_pmix() {
  void* loaded =
      base::environment_variable("PMIX_RANK") ? ::dlopen(kPmixLibrary, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  auto* initialised = loaded == nullptr
                          ? nullptr
                          : reinterpret_cast<decltype(&PMIx_Initialized)>(::dlsym(loaded, "PMIx_Initialized"));
  return initialised != nullptr && initialised() != 0 ? loaded : nullptr;
}

/// Makes a fence bring each rank's data to all.
inline pmix_info_t collect_data() {
  pmix_info_t collect{};
  std::strcpy(collect.key, PMIX_COLLECT_DATA);  // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
  collect.value.type = PMIX_BOOL;
  collect.value.data.flag = true;
  return collect;
}

}  // namespace stallmap::world

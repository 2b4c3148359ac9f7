#include "base/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include "base/error.hpp"

namespace stallmap::base {

SharedLibrary::SharedLibrary(const std::string& soname, const std::string& cure)
    : handle_(::dlopen(soname.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw UsageError(fmt::format("cannot load {} ({}); {}", soname, ::dlerror(), cure));
}

std::string SharedLibrary::path() const {
  link_map* map = nullptr;
  return ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

void* SharedLibrary::require(const char* name) const {
  void* symbol = ::dlsym(handle_, name);
  if (symbol == nullptr) {
    throw UsageError(fmt::format("{} has no {}; put a newer version on LD_LIBRARY_PATH", path(), name));
  }
  return symbol;
}

}  // namespace stallmap::base

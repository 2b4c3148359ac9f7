#include "base/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"

namespace stallmap::base {

namespace {

/// The first file that is there. If that one is broken, the user must hear of it.
std::vector<std::string> files_to_try(const SharedLibrary::Search& search) {
  std::vector<std::filesystem::path> folders;
  std::istringstream chosen(environment_variable("LD_LIBRARY_PATH").value_or(""));
  for (std::string folder; std::getline(chosen, folder, ':');) folders.emplace_back(folder);
  const std::size_t of_the_loader = folders.size();
  folders.insert(folders.end(), search.folders.begin(), search.folders.end());
  for (std::size_t index = 0; index < folders.size(); ++index) {
    for (const std::string& soname : search.sonames) {
      std::error_code unreadable;
      if (std::filesystem::exists(folders[index] / soname, unreadable))
        return {index < of_the_loader ? soname : (folders[index] / soname).string()};
    }
  }
  return search.sonames;
}

void* open_library(const SharedLibrary::Search& search, const std::string& cure) {
  std::string first_problem;
  for (const std::string& file : files_to_try(search)) {
    if (void* handle = ::dlopen(file.c_str(), RTLD_NOW | (search.global ? RTLD_GLOBAL : RTLD_LOCAL)))
      return handle;
    const std::string problem = fmt::format("cannot load {} ({}); {}", file, ::dlerror(), cure);
    if (first_problem.empty()) first_problem = problem;
  }
  throw UsageError(first_problem);
}

}  // namespace

SharedLibrary::SharedLibrary(const Search& search, const std::string& cure)
    : handle_(open_library(search, cure)) {}

SharedLibrary::SharedLibrary(const std::string& soname, const std::string& cure)
    : SharedLibrary(Search{{soname}, {}}, cure) {}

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

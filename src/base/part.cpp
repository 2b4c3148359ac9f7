#include "base/part.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <vector>

#include "base/error.hpp"

namespace stallmap::base {
namespace {

/// Where the loader looks for the program's own libraries. Its RUNPATH has the folder of parts.
std::vector<std::filesystem::path> library_folders() {
  void* program = ::dlopen(nullptr, RTLD_NOW);
  Dl_serinfo size{};
  if (::dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> memory(size.dls_size / sizeof size + 1, size);
  if (::dlinfo(program, RTLD_DI_SERINFO, memory.data()) != 0) return {};
  const Dl_serpath* entries = memory.front().dls_serpath;
  std::vector<std::filesystem::path> folders;
  folders.reserve(size.dls_cnt);
  for (unsigned index = 0; index < size.dls_cnt; ++index) folders.emplace_back(entries[index].dls_name);
  return folders;
}

/// dlopen() could search, but its message does not tell a missing part from a missing library of that part, and
/// under a sanitizer it ignores the program's RUNPATH.
std::string find_part(const std::string& name) {
  const std::string file = fmt::format("libstallmap-{}-{}.so", name, STALLMAP_PART_VERSION);
  for (const std::filesystem::path& folder : library_folders()) {
    std::error_code absent;
    const std::filesystem::path found = std::filesystem::canonical(folder / file, absent);
    if (!absent) return found;
  }
  throw UsageError(
      fmt::format("{} is missing from the program's {}; install stallmap again, or copy its "
                  "whole tree and not the program alone",
                  file, STALLMAP_PART_FOLDER));
}

}  // namespace

bool Part::built(const std::string& name) {
  return std::string_view("," STALLMAP_PARTS ",").find("," + name + ",") != std::string_view::npos;
}

// Global, since MPI's plug-ins and preloaded PMPI tools expect MPI's symbols to be there.
Part::Part(const std::string& name, const std::string& cure)
    : path_(find_part(name)), handle_(::dlopen(path_.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
  if (handle_ == nullptr) throw UsageError(fmt::format("cannot load {} ({}); {}", path_, ::dlerror(), cure));
}

std::string Part::path_of(const std::string& symbol) const {
  Dl_info found{};
  return ::dladdr(find(symbol), &found) != 0 ? found.dli_fname : "";
}

const void* Part::find(const std::string& symbol) const {
  return ::dlsym(handle_, symbol.c_str());
}

}  // namespace stallmap::base

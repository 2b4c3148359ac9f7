#include "base/installation.hpp"

#include "base/files.hpp"

namespace stallmap::base {

std::filesystem::path program_folder() {
  std::error_code no_proc;
  return std::filesystem::read_symlink("/proc/self/exe", no_proc).parent_path();
}

std::vector<std::filesystem::path> installed_gpu_folders() {
  const std::filesystem::path program = program_folder();
  if (program.empty()) return {};
  std::vector<std::filesystem::path> folders{(program / STALLMAP_PART_FOLDER / "gpu").lexically_normal()};
  const std::filesystem::path libraries = program.parent_path() / "lib";
  for (const std::string& python : names_in(libraries)) {
    if (!python.starts_with("python3")) continue;
    for (const char* packages : {"site-packages", "dist-packages"}) {
      const std::filesystem::path nvidia = libraries / python / packages / "nvidia";
      for (const std::string& package : names_in(nvidia)) folders.push_back(nvidia / package / "lib");
      folders.push_back(libraries / python / packages / "torch/lib");
    }
  }
  if (!names_in(program.parent_path() / "conda-meta").empty()) folders.push_back(libraries);
  return folders;
}

}  // namespace stallmap::base

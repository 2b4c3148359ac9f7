#pragma once

#include <filesystem>
#include <vector>

// Where the program is, and what was installed with it.
namespace stallmap::base {

std::filesystem::path program_folder();

/// Folders that may hold NCCL, cuBLAS and cuFile: the tarball's own, and those where PyTorch has them in the
/// Python or conda environment that holds the program.
std::vector<std::filesystem::path> installed_gpu_folders();

}  // namespace stallmap::base

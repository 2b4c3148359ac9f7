#include "world/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace stallmap::world {
namespace {

constexpr std::array kPrefixes{"NCCL_",         "UCX_",           "OMPI_MCA_btl",   "OMPI_MCA_pml",
                               "OMPI_MCA_mtl",  "OMPI_MCA_coll",  "OMPI_MCA_hwloc", "OMPI_MCA_rmaps",
                               "OMPI_MCA_mpi_", "SLURM_CPU_BIND", "SLURM_GPUS",     "SLURM_MEM_PER_",
                               "SLURM_NTASKS",  "SLURM_CPUS_",    "SLURM_TRES_",    "CUBLAS_EMULATE_"};
constexpr std::array kNames{"SLURM_JOB_ID",        "SLURM_STEP_ID",        "SLURM_JOB_NODELIST",
                            "SLURM_JOB_NUM_NODES", "SLURM_JOB_PARTITION",  "SLURM_CLUSTER_NAME",
                            "SLURM_MPI_TYPE",      "CUDA_VISIBLE_DEVICES", "NVIDIA_TF32_OVERRIDE",
                            "FI_PROVIDER"};
constexpr std::array kSecretWords{"token", "secret", "pass", "key", "cred", "auth", "jwt", "cookie"};

}  // namespace

bool worth_recording(std::string_view name) {
  const auto any = [](const auto& list, const auto& matches) {
    return std::any_of(list.begin(), list.end(), matches);
  };
  const std::string lower = base::lower_case(name);
  if (any(kSecretWords, [&](const char* word) { return lower.find(word) != std::string::npos; })) return false;
  return any(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); }) ||
         any(kNames, [&](const char* exact) { return name == exact; });
}

record::Attributes recorded_environment() {
  record::Attributes recorded;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    // A value can be an address with a login in it.
    const bool has_login = text.find('@', text.find("://")) != std::string_view::npos;
    if (equals != std::string_view::npos && !has_login && worth_recording(text.substr(0, equals))) {
      recorded.emplace(text.substr(0, equals), std::string(text.substr(equals + 1)));
    }
  }
  return recorded;
}

}  // namespace stallmap::world

#include "world/mpi_part.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/part.hpp"
#include "world/mpi.hpp"

namespace stallmap::world {
namespace {

constexpr const char* kOpenMpi = "openmpi";
constexpr const char* kMpich = "mpich";

base::Part load_mpi_part() {
  std::vector<std::string> built;
  for (const char* name : {kOpenMpi, kMpich}) {
    if (base::Part::built(name)) built.emplace_back(name);
  }
  std::string cure = "this command needs MPI: load its module, or put its lib folder on LD_LIBRARY_PATH";
  if (built.size() > 1) cure += " (STALLMAP_MPI chooses openmpi or mpich)";
  std::string first_problem;
  for (const std::string& name : choose_mpi_parts(base::environment_variable, built)) {
    try {
      return {name, cure};
    } catch (const base::UsageError& error) {
      if (first_problem.empty()) first_problem = error.what();
    }
  }
  throw base::UsageError(first_problem);
}

const base::Part& mpi_part() {
  static const base::Part part = load_mpi_part();
  return part;
}

}  // namespace

std::vector<std::string> choose_mpi_parts(const Launch::Lookup& variable, std::vector<std::string> built) {
  const auto only = [&](const std::string& name, const std::string& who, const char* cure) {
    if (std::ranges::find(built, name) != built.end()) return std::vector{name};
    throw base::UsageError(
        fmt::format("{}, but this stallmap was built for {}; {}", who, fmt::join(built, " and "), cure));
  };
  if (const std::string named = variable("STALLMAP_MPI").value_or(""); !named.empty())
    return only(named, "STALLMAP_MPI is '" + named + "'", "set it to that, or unset it");

  const Launch launch = Launch::detect(variable);
  // MPICH and its kin speak PMI-1 or PMI-2, and Open MPI speaks PMIx. Inside a Slurm job, the ranks of
  // MPICH's launcher can inherit a PMIX_RANK that is not theirs.
  const bool open_mpi_launcher = variable("OMPI_COMM_WORLD_SIZE").has_value();
  const bool old_pmi =
      !open_mpi_launcher && (variable("MPI_LOCALNRANKS") || (variable("PMI_RANK") && !variable("PMIX_RANK")));
  if (launch.tasks > 1 && open_mpi_launcher) {
    return only(kOpenMpi, "the launcher is Open MPI's",
                "use that MPI's mpiexec, or build again with -DOPENMPI_ROOT=<Open MPI's folder>");
  }
  if (launch.tasks > 1 && old_pmi && launch.launcher == "mpirun") {
    return only(kMpich, "the launcher is MPICH's",
                "use that MPI's mpirun, or build again with -DMPICH_ROOT=<MPICH's folder>");
  }
  std::partition(built.begin(), built.end(),
                 [&](const std::string& name) { return name == (old_pmi ? kMpich : kOpenMpi); });
  if (launch.tasks > 1) built.resize(1);
  return built;
}

const Mpi& mpi() {
  static const Mpi& library = mpi_part().offered<decltype(mpi)>("mpi")();
  return library;
}

record::Attributes describe_mpi() {
  return {{"mpi_library", mpi().version()},
          {"mpi_library_path", mpi_part().path_of("PMPI_Init")},
          {"mpi_part_path", mpi_part().path()}};
}

}  // namespace stallmap::world

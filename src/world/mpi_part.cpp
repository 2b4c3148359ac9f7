#include "world/mpi_part.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/part.hpp"
#include "base/shared_library.hpp"
#include "world/mpi.hpp"

namespace stallmap::world {
namespace {

constexpr const char* kOpenMpi = "openmpi";
constexpr const char* kMpich = "mpich";

/// Where the MPI of the launcher has its libraries: beside this rank's parent, or beside a launcher on PATH.
std::vector<std::filesystem::path> launcher_library_folders() {
  std::vector<std::filesystem::path> programs{fmt::format("/proc/{}/exe", ::getppid())};
  std::istringstream path(base::environment_variable("PATH").value_or(""));
  for (std::string folder; std::getline(path, folder, ':');) {
    if (folder.starts_with('/')) programs.emplace_back(folder + "/mpiexec");
  }
  std::vector<std::filesystem::path> folders;
  if (const auto cray = base::environment_variable("CRAY_MPICH_DIR"))
    folders.emplace_back(*cray + "/lib-abi-mpich");
  for (const std::filesystem::path& program : programs) {
    std::error_code absent;
    const std::filesystem::path prefix =
        std::filesystem::canonical(program, absent).parent_path().parent_path();
    if (absent) continue;
    for (const char* folder : {"lib", "lib64", "lib/release"}) folders.push_back(prefix / folder);
  }
  return folders;
}

/// A part of the portable build is linked to no library, and that of a moved tree may not find its own. Each
/// loads once the site's library has.
base::Part load_with_library(const std::string& name, const std::string& cure) try {
  return {name, cure};
} catch (const base::UsageError&) {
  // Debian gives MPICH's library a name of its own.
  const auto sonames = name == kOpenMpi ? std::vector<std::string>{"libmpi.so.40"}
                                        : std::vector<std::string>{"libmpi.so.12", "libmpich.so.12"};
  const base::SharedLibrary library({.sonames = sonames, .folders = launcher_library_folders(), .global = true},
                                    cure);
  return {name, cure};
}

base::Part load_mpi_part() {
  std::vector<std::string> built;
  for (const char* name : {kOpenMpi, kMpich}) {
    if (base::Part::built(name)) built.emplace_back(name);
  }
  if (built.empty())
    throw base::UsageError(
        "this needs MPI, and stallmap was built with none; build it again with mpicc on PATH");
  std::string cure =
      "this needs MPI on every node: load the site's Open MPI or MPICH module, or put its lib folder on "
      "LD_LIBRARY_PATH";
  if (built.size() > 1) cure += ". STALLMAP_MPI=openmpi or STALLMAP_MPI=mpich chooses between the two";
  std::string first_problem;
  for (const std::string& name : choose_mpi_parts(base::environment_variable, built)) {
    try {
      return load_with_library(name, cure);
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
  const bool offers_pmi = variable("PMI_RANK") || variable("PALS_RANKID");
  const bool old_pmi =
      !open_mpi_launcher && (variable("MPI_LOCALNRANKS") || (offers_pmi && !variable("PMIX_RANK")));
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

bool uses_mpi() {
  static const bool uses = [] {
    try {
      mpi();
      return true;
    } catch (const base::UsageError&) {
      // Some launchers tell task 0 nothing of the others.
      const Launch launch = Launch::detect();
      if (launch.tasks > 1 || launch.launcher == "mpirun" || base::environment_variable("STALLMAP_MPI")) throw;
      return false;
    }
  }();
  return uses;
}

record::Attributes describe_mpi() {
  if (!uses_mpi()) return {{"mpi_library", std::string("none")}};
  return {{"mpi_library", mpi().version()},
          {"mpi_library_path", mpi_part().path_of("PMPI_Init")},
          {"mpi_part_path", mpi_part().path()}};
}

}  // namespace stallmap::world

#include "world/mpi_start.hpp"

#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/files.hpp"
#include "world/job_step.hpp"
#include "world/launcher.hpp"
#include "world/mpi_check.hpp"
#include "world/world.hpp"

namespace stallmap::world {
namespace {

/// Whether this Open MPI was built with Slurm's older PMI libraries, which shows in the settings that it has.
bool speaks_slurm_pmi() {
  int provided = 0;
  if (MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) return true;
  const auto has = [](const char* setting) {
    int index = 0;
    return MPI_T_cvar_get_index(setting, &index) == MPI_SUCCESS;
  };
  // The tool interface stays open, since closing it would unload what MPI_Init is about to load again.
  return has("pmix_s2_priority") || has("pmix_s1_priority") || has("pmix_cray_major_version");
}

void prepare_open_mpi(const Launch& launch) {
  // At each MPI_File_open, this part makes and locks a file beside the data, whose name it keeps in 256 bytes.
  ::setenv("OMPI_MCA_sharedfp", "^lockedfile", 0);
  // Open MPI aborts inside MPI_Init under an srun that offers it no PMIx, so that must be caught beforehand.
  const bool only_old_pmi = launch.launcher == "srun" && !base::environment_variable("PMIX_RANK");
  if (launch.connects_tasks && !only_old_pmi) return;
  if (launch.connects_tasks && launch.tasks > 1 && speaks_slurm_pmi()) return;
  if (launch.tasks > 1) throw base::UsageError(launch.unconnected_message());
  // A rank on its own needs no helper daemon, which would need ssh and a network interface.
  ::setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  // With this set, Open MPI would look for other tasks through Slurm. SLURM_JOB_NODELIST says the same.
  ::unsetenv("SLURM_NODELIST");
}

}  // namespace

Place start_mpi(Watchdog& watchdog, bool times_mpi) {
  watchdog.set_step("starting MPI");
  const Launch launch = Launch::detect();
  const bool open_mpi = mpi_library_version().starts_with("Open MPI");
  if (open_mpi) prepare_open_mpi(launch);
  // At any higher level Open MPI takes locks, which add a third to a small message's time. It needs none while
  // one thread makes all the calls, and nccl-tests runs NCCL's threads beside it at this level too.
  const int level = open_mpi && times_mpi ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED;

  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, level, &provided), "MPI_Init_thread");
  check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  Place place;
  check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &place.rank), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &place.size), "MPI_Comm_size");
  if (place.size == 1 && launch.tasks > 1) {
    MPI_Finalize();
    throw base::UsageError(launch.unconnected_message());
  }
  if (provided < level) {
    MPI_Finalize();
    throw base::UsageError("this MPI library allows no threads; build stallmap with one that does");
  }
  // Slurm 22.05 with PMIx 4.2 lets ranks through the barrier that ends MPI_Init, since it collects no data.
  // Open MPI crashes at a message that comes too early.
  if (open_mpi && launch.launcher == "srun" && place.size > 1) meet_through_pmix();
  return place;
}

std::string host_name() {
  // mpirun copies its own node's variables to other nodes, so only srun's can be trusted.
  if (Launch::detect().launcher == "srun") {
    if (const auto name = base::environment_variable("SLURMD_NODENAME")) return *name;
  }
  std::array<char, HOST_NAME_MAX + 1> buffer{};
  ::gethostname(buffer.data(), buffer.size() - 1);
  const std::string name = buffer.data();
  const bool is_address = name.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? name : name.substr(0, name.find('.'));
}

}  // namespace stallmap::world

#include "world/launcher.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/files.hpp"

namespace stallmap::world {

Launch Launch::detect(const Lookup& variable) {
  const auto number = [&](const char* name) -> std::optional<int> {
    const std::string text = variable(name).value_or("");
    int value = 0;
    const bool parsed = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{};
    return parsed ? std::optional(value) : std::nullopt;
  };
  // mpirun comes first: inside a Slurm job its ranks inherit the variables of its daemons' step.
  if (const auto tasks = number("OMPI_COMM_WORLD_SIZE")) {
    return {"mpirun", number("OMPI_COMM_WORLD_RANK").value_or(0), *tasks, true,
            number("OMPI_COMM_WORLD_LOCAL_RANK").value_or(0)};
  }
  // MPICH's. With -pmi-port it gives no size, so the count is the least that it can be.
  if (const auto local_tasks = number("MPI_LOCALNRANKS")) {
    const int task = number("PMI_RANK").value_or(number("PMI_ID").value_or(0));
    return {"mpirun", task, number("PMI_SIZE").value_or(std::max(*local_tasks, task + 1)), true,
            number("MPI_LOCALRANKID").value_or(0)};
  }
  // A batch script has SLURM_NTASKS and SLURM_PROCID=0 too, but no step. The step of an interactive shell has
  // a number near 2^32, which is no int.
  const bool in_step = variable("SLURM_STEP_ID")
                           ? number("SLURM_STEP_ID").has_value()
                           : variable("SLURM_STEP_NUM_TASKS") || number("SLURM_PROCID") > 0;
  if (in_step) {
    const bool connects = variable("PMIX_RANK") || variable("PMI_RANK") || variable("OMPI_MCA_pmix");
    return {"srun", number("SLURM_PROCID").value_or(0),
            number("SLURM_STEP_NUM_TASKS").value_or(number("SLURM_NTASKS").value_or(1)), connects,
            number("SLURM_LOCALID").value_or(0)};
  }
  if (const auto tasks = number("PMI_SIZE")) return {"mpirun", number("PMI_RANK").value_or(0), *tasks, true};
  // Cray's launcher gives no size either.
  if (const auto task = number("PALS_RANKID")) {
    return {"mpirun", *task, std::max(number("PALS_LOCAL_SIZE").value_or(1), *task + 1), true,
            number("PALS_LOCAL_RANKID").value_or(0)};
  }
  if (const auto task = number("PMIX_RANK")) return {"mpirun", *task, *task + 1, true};
  return {};
}

Launch Launch::detect() {
  return detect(base::environment_variable);
}

std::string Launch::unconnected_message() const {
  const char* cure =
      launcher == "srun"
          ? "use srun --mpi=pmix (srun --mpi=list shows the choices), or mpirun inside the job"
          : "use the mpirun of the MPI library that stallmap loads, which STALLMAP_MPI chooses if it is set";
  return fmt::format("{} started {} tasks, but MPI sees only one, so each would measure alone; {}", launcher,
                     tasks, cure);
}

bool stderr_reaches_terminal() {
  if (base::environment_variable("TERM").value_or("dumb") == "dumb") return false;
  if (::isatty(STDERR_FILENO) != 0) return true;
  const std::string parent = fmt::format("/proc/{}/", ::getppid());
  const std::string name = base::read_kernel_file(parent + "comm");
  if (!name.starts_with("mpirun") && !name.starts_with("mpiexec") && name != "orterun" && name != "prterun") {
    return false;
  }
  std::error_code error;
  const std::string target = std::filesystem::read_symlink(parent + "fd/2", error);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

}  // namespace stallmap::world

#include "world/launcher.hpp"

#include <gmock/gmock.h>

#include <map>

namespace stallmap::world {
namespace {

using testing::FieldsAre;
using testing::HasSubstr;

Launch detect(const std::map<std::string, std::string>& variables) {
  return Launch::detect([&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

TEST(Launcher, NoneByHand) {
  EXPECT_THAT(detect({}), FieldsAre("", 0, 1, false, 0));
}

TEST(Launcher, ABatchScriptOrAnInteractiveShellIsNoLaunch) {
  EXPECT_THAT(detect({{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}}), FieldsAre("", 0, 1, false, 0));
  EXPECT_THAT(detect({{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}, {"SLURM_STEP_ID", "4294967290"}}),
              FieldsAre("", 0, 1, false, 0));
}

TEST(Launcher, SrunConnectsItsTasksOnlyWithPmi) {
  std::map<std::string, std::string> step{
      {"SLURM_STEP_ID", "0"}, {"SLURM_PROCID", "2"}, {"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_NTASKS", "8"}};
  EXPECT_THAT(detect(step), FieldsAre("srun", 2, 4, false, 0));
  EXPECT_THAT(detect(step).unconnected_message(), HasSubstr("srun started 4 tasks"));
  EXPECT_THAT(detect(step).unconnected_message(), HasSubstr("--mpi=pmix"));
  step["PMIX_RANK"] = "2";
  EXPECT_THAT(detect(step), FieldsAre("srun", 2, 4, true, 0));
}

TEST(Launcher, MpirunInsideSlurmIsMpirun) {
  EXPECT_THAT(detect({{"SLURM_STEP_ID", "0"}, {"OMPI_COMM_WORLD_SIZE", "16"}, {"OMPI_COMM_WORLD_RANK", "9"}}),
              FieldsAre("mpirun", 9, 16, true, 0));
  EXPECT_THAT(detect({{"SLURM_STEP_ID", "0"}, {"MPI_LOCALNRANKS", "2"}, {"PMI_SIZE", "4"}, {"PMI_RANK", "1"}}),
              FieldsAre("mpirun", 1, 4, true, 0));
}

TEST(Launch, CraysLauncherGivesOnlyTheLeastSize) {
  EXPECT_THAT(detect({{"PALS_RANKID", "0"}, {"PALS_LOCAL_SIZE", "4"}}), FieldsAre("mpirun", 0, 4, true, 0));
  EXPECT_THAT(detect({{"PALS_RANKID", "5"}, {"PALS_LOCAL_SIZE", "4"}, {"PALS_LOCAL_RANKID", "1"}}),
              FieldsAre("mpirun", 5, 6, true, 1));
}

}  // namespace
}  // namespace stallmap::world

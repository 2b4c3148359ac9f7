#include "world/mpi_part.hpp"

#include <gmock/gmock.h>

#include <map>

#include "support/errors.hpp"

namespace stallmap::world {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class MpiPartChoice : public testing::Test {
 protected:
  using Variables = std::map<std::string, std::string>;

  static std::vector<std::string> choose(const Variables& variables,
                                         const std::vector<std::string>& built = {"openmpi", "mpich"}) {
    return choose_mpi_parts(
        [&](const char* name) {
          return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
        },
        built);
  }
  static Variables srun_with(Variables variables) {
    variables.insert({{"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}});
    return variables;
  }

  Variables open_mpi_launcher{{"OMPI_COMM_WORLD_SIZE", "2"}, {"PMIX_RANK", "0"}};
  Variables mpich_launcher{{"PMI_SIZE", "2"}, {"PMI_RANK", "0"}};
};

TEST_F(MpiPartChoice, ARankOnItsOwnTriesEach) {
  EXPECT_THAT(choose({}), ElementsAre("openmpi", "mpich"));
  EXPECT_THAT(choose({}, {"mpich"}), ElementsAre("mpich"));
}

TEST_F(MpiPartChoice, FollowsTheLauncher) {
  EXPECT_THAT(choose(open_mpi_launcher), ElementsAre("openmpi"));
  EXPECT_THAT(choose(mpich_launcher), ElementsAre("mpich"));
  EXPECT_THAT(choose({{"PALS_RANKID", "1"}}), ElementsAre("mpich"));
  EXPECT_THAT(choose(srun_with({{"PMIX_RANK", "0"}})), ElementsAre("openmpi"));
  EXPECT_THAT(choose(srun_with({{"PMI_RANK", "0"}})), ElementsAre("mpich"));
}

TEST_F(MpiPartChoice, SrunMayServeEither) {
  EXPECT_THAT(choose(srun_with({{"PMI_RANK", "0"}}), {"openmpi"}), ElementsAre("openmpi"));
  EXPECT_THAT(choose(srun_with({{"PMIX_RANK", "0"}}), {"mpich"}), ElementsAre("mpich"));
  EXPECT_THAT(choose(srun_with({{"PMIX_RANK", "0"}, {"STALLMAP_MPI", "mpich"}})), ElementsAre("mpich"));
}

TEST_F(MpiPartChoice, RefusesWhatWasNotBuilt) {
  EXPECT_THAT(test::usage_error([&] { return choose(mpich_launcher, {"openmpi"}); }), HasSubstr("MPICH_ROOT"));
  EXPECT_THAT(test::usage_error([&] { return choose(open_mpi_launcher, {"mpich"}); }),
              HasSubstr("OPENMPI_ROOT"));
  EXPECT_THAT(test::usage_error([] {
                return choose({{"STALLMAP_MPI", "lam"}});
              }),
              HasSubstr("'lam', but this stallmap was built for openmpi and mpich"));
}

}  // namespace
}  // namespace stallmap::world

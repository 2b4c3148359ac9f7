#include "world/environment.hpp"

#include <gmock/gmock.h>

#include "support/scoped_variable.hpp"

namespace stallmap::world {
namespace {

TEST(Environment, SettingsThatChangePerformanceAreKept) {
  for (const char* name : {"NCCL_IB_HCA", "UCX_TLS", "OMPI_MCA_btl", "SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES"}) {
    EXPECT_TRUE(worth_recording(name)) << name;
  }
}

TEST(Environment, CredentialsAndTheRestAreNot) {
  for (const char* name : {"HOME", "SLURM_JWT", "SLURM_JOB_USER", "NCCL_AUTH_TOKEN", "UCX_Secret", "MY_NCCL_X",
                           "OMPI_MCA_orte_precondition_transports"}) {
    EXPECT_FALSE(worth_recording(name)) << name;
  }
}

TEST(Environment, ValuesAreRecordedWhole) {
  const test::ScopedVariable kept("NCCL_IB_HCA", "=mlx5_0:1");
  const test::ScopedVariable dropped("NCCL_TOKEN", "made up");
  const record::Attributes recorded = recorded_environment();
  EXPECT_EQ(record::text_of(recorded, "NCCL_IB_HCA"), "=mlx5_0:1");
  EXPECT_FALSE(recorded.contains("NCCL_TOKEN"));
  EXPECT_FALSE(recorded.contains("PATH"));
}

}  // namespace
}  // namespace stallmap::world

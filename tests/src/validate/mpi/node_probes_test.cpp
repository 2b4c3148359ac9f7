#include <gtest/gtest.h>

#include "support/mpi_world.hpp"
#include "validate/probes.hpp"

namespace stallmap::validate {
namespace {

constexpr double kLoss = 0.2;

TEST(CpuRate, SoundCpusAreTimedOnce) {
  world::World& world = test::job_world();
  int passes = 0;
  const double own = world.is_root() ? 95 : 100;
  EXPECT_EQ(settled_cpu_rate(world, kLoss, [&] { return ++passes, own; }), own);
  EXPECT_EQ(passes, 1);
}

TEST(CpuRate, OneThatIsSlowForAMomentIsCleared) {
  world::World& world = test::job_world();
  int passes = 0;
  EXPECT_EQ(settled_cpu_rate(world, kLoss, [&] { return ++passes == 1 && world.rank() == 1 ? 76 : 100; }), 100);
  EXPECT_EQ(passes, world.size() > 1 ? 2 : 1);
}

TEST(CpuRate, OneThatStaysSlowKeepsItsRate) {
  world::World& world = test::job_world();
  const double own = world.rank() == 1 ? 76 : 100;
  EXPECT_EQ(settled_cpu_rate(world, kLoss, [&] { return own; }), own);
}

}  // namespace
}  // namespace stallmap::validate

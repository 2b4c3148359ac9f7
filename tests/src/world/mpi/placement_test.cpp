#include <gmock/gmock.h>
#include <sched.h>

#include "support/mpi_world.hpp"
#include "world/placement.hpp"

namespace stallmap::world {
namespace {

TEST(Placement, DescribesEveryRankOfThisNode) {
  World& world = test::job_world();
  record::RunRecord record;
  const Placement placement = find_placement(world, record);
  cpu_set_t allowed;
  EXPECT_EQ(::sched_getaffinity(0, sizeof allowed, &allowed), 0);
  EXPECT_EQ(placement.nodes, 1);
  EXPECT_EQ(placement.rank.local_rank, world.rank());
  EXPECT_EQ(placement.node.ranks, world.size());
  EXPECT_GE(placement.node.job_cpus, CPU_COUNT(&allowed));
  EXPECT_GT(placement.node.memory_bytes, 0);
  if (!world.is_root()) return;

  EXPECT_EQ(record.nodes.rows(), 1);
  int rank = 0;
  double allowances = 0;
  for (const record::RankRow& row : record::from_table<record::RankRow>(record.ranks)) {
    EXPECT_EQ(row.rank, rank++);
    EXPECT_EQ(row.host, world.host());
    allowances += row.cpu_allowance;
  }
  EXPECT_EQ(rank, world.size());
  EXPECT_NEAR(allowances, std::fmin(static_cast<double>(placement.node.job_cpus), placement.rank.cpu_quota),
              1e-9);
}

}  // namespace
}  // namespace stallmap::world

#include "world/cgroup.hpp"

#include <gmock/gmock.h>

#include "support/temp_folder.hpp"

namespace stallmap::world {
namespace {

using testing::FieldsAre;
using testing::Optional;

std::string mount(const std::string& subtree, const std::string& place, const std::string& type) {
  return "30 25 0:26 " + subtree + " " + place + " rw shared:4 - " + type + "\n";
}

TEST(Cgroup, TheTightestAncestorSetsTheLimit) {
  const test::TempFolder root;
  root.write("job/cpu.max", "150000 100000\n");
  root.write("job/memory.max", "4000\n");
  root.write("job/step/cpu.max", "max 100000\n");
  root.write("job/step/memory.max", "3000\n");
  const CgroupLimits limits = read_cgroup_limits("0::/job/step", mount("/", root.path(), "cgroup2 cgroup2 rw"));
  EXPECT_THAT(limits.cpus, Optional(FieldsAre(1.5, root / "job")));
  EXPECT_THAT(limits.memory_bytes, Optional(FieldsAre(3000, root / "job/step")));
}

TEST(Cgroup, ReadsVersionOne) {
  const test::TempFolder root;
  root.write("cpu/cpu.cfs_quota_us", "-1\n");
  root.write("cpu/job/cpu.cfs_quota_us", "5000\n");
  root.write("cpu/job/cpu.cfs_period_us", "100000\n");
  root.write("memory/job/memory.limit_in_bytes", "9223372036854771712\n");
  const CgroupLimits limits = read_cgroup_limits("5:cpuset:/other\n4:cpu,cpuacct:/job\n3:memory:/job",
                                                 mount("/", root / "cpu", "cgroup cgroup rw,cpu,cpuacct") +
                                                     mount("/", root / "memory", "cgroup cgroup rw,memory"));
  EXPECT_THAT(limits.cpus, Optional(FieldsAre(0.05, root / "cpu/job")));
  EXPECT_FALSE(limits.memory_bytes);
}

TEST(Cgroup, AContainerSeesOnlyItsSubtree) {
  const test::TempFolder root;
  root.write("cpu.max", "200000 100000\n");
  const std::string mounts = mount("/pods/job1", root.path(), "cgroup2 cgroup2 rw");
  EXPECT_THAT(read_cgroup_limits("0::/pods/job1", mounts).cpus, Optional(FieldsAre(2, root.path())));
  EXPECT_FALSE(read_cgroup_limits("0::/pods/job12", mounts).cpus) << "another job's limit";
}

TEST(Cgroup, NonsenseGivesNoLimit) {
  EXPECT_FALSE(read_cgroup_limits("", "").cpus);
  EXPECT_FALSE(read_cgroup_limits("nonsense", "a b c d e -\n\n").memory_bytes);
}

}  // namespace
}  // namespace stallmap::world

// Gives each test a process of its own, because faults are read once and a poisoned GPU stays so.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

namespace {

bool passes_alone(const std::string& name) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(30);
    testing::GTEST_FLAG(filter) = name;
    const int status = RUN_ALL_TESTS();
    std::exit(status);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  if (status != 0) std::fprintf(stderr, "%s ended with wait status %d\n", name.c_str(), status);
  return status == 0;
}

}  // namespace

/// An argument picks the tests whose names contain it.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  ::setenv("STALLMAP_SIM_GPUS", "4", 1);
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "STALLMAP_SIM_FAULTS", "STALLMAP_SIM_LINKS"})
    ::unsetenv(name);
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  int failures = 0;
  for (int suite = 0; suite < all.total_test_suite_count(); ++suite) {
    for (int index = 0; index < all.GetTestSuite(suite)->total_test_count(); ++index) {
      const testing::TestInfo& test = *all.GetTestSuite(suite)->GetTestInfo(index);
      const std::string name = std::string(test.test_suite_name()) + "." + test.name();
      if ((argc < 2 || name.find(argv[1]) != std::string::npos) && !passes_alone(name)) ++failures;
    }
  }
  return failures == 0 ? 0 : 1;
}

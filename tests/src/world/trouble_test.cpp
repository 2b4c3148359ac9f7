#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "support/programs.hpp"
#include "world/mpi_start.hpp"
#include "world/watchdog.hpp"

namespace stallmap::world {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string trouble(const std::string& kind, int rank) {
  return fmt::format("{} {} {}", test::program("world", "trouble"), kind, rank);
}

std::string on_this_host(int rank, const std::string& text) {
  return fmt::format("{} (rank {}): {}", host_name(), rank, text);
}

/// Runs three ranks. All but `absent` must end alike, and one must speak.
void expect_ending(const std::string& command, int status, const std::string& message, int absent = -1) {
  const test::Outcome outcome = test::run_command(test::on_ranks(3, command));
  EXPECT_EQ(outcome.status, status) << outcome.output;
  const int speaker = absent == 0 ? 1 : 0;
  for (int rank = 0; rank < 3; ++rank) {
    if (rank == absent) continue;
    EXPECT_THAT(outcome.output, HasSubstr(fmt::format("rank {}{} ends with {}: {}", rank,
                                                      rank == speaker ? " speaks and" : "", status, message)));
  }
  if (absent < 0) {
    EXPECT_THAT(outcome.output, Not(HasSubstr("giving up")));
  }
}

TEST(Trouble, None) {
  expect_ending(trouble("none", 0), 0, "fine");
}

TEST(Trouble, AnErrorOnOneRankEndsAll) {
  expect_ending(trouble("error", 2), 3, on_this_host(2, "bad sector"));
}

TEST(Trouble, AnErrorOnRankZeroEndsAll) {
  expect_ending(trouble("memory", 0), 3, on_this_host(0, "out of memory"));
}

TEST(Trouble, BadInputKeepsItsStatus) {
  expect_ending(trouble("usage", 1), 2, on_this_host(1, "no such folder"));
}

TEST(Trouble, TheRollCallNamesAHungRank) {
  expect_ending(trouble("hang", 1), 3, on_this_host(1, "stopped answering while working"), 1);
}

TEST(Trouble, RankOneSpeaksForAHungRankZero) {
  expect_ending(trouble("hang", 0), 3, on_this_host(0, "stopped answering while working"), 0);
}

TEST(Trouble, ARankThatIsStuckOnItsOwnStorageIsNamed) {
  expect_ending(trouble("stuck", 2), 3, on_this_host(2, "timed out waiting for a read while working"));
}

TEST(Trouble, ASignalToOneRankStopsAll) {
  expect_ending(trouble(fmt::format("signal{}", SIGTERM), 1), 4, "stopped by SIGTERM while working");
  expect_ending(trouble(fmt::format("signal{}", SIGUSR1), 0), 4, "stopped by SIGUSR1 while working");
}

TEST(Trouble, ARankNeedsNoLauncher) {
  const test::Outcome outcome = test::run_command(trouble(fmt::format("signal{}", SIGINT), 0));
  EXPECT_EQ(outcome.status, 4);
  EXPECT_THAT(outcome.output, HasSubstr("stopped by SIGINT while working"));
}

TEST(Trouble, TasksThatMpiCannotJoinAreRefused) {
  const test::Outcome outcome =
      test::run_command("env SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=1 " + trouble("none", 0));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.output, HasSubstr("srun started 4 tasks, but MPI sees only one"));
}

void hang(std::optional<base::ExitStatus> settled) {
  Watchdog watchdog("gpu017", std::chrono::hours(1));
  watchdog.set_step("loading NCCL");
  if (settled) watchdog.settle(*settled);
  watchdog.set_limit(std::chrono::milliseconds(50));
  std::this_thread::sleep_for(std::chrono::seconds(20));
}

TEST(WatchdogDeathTest, NamesTheStepAndEndsTheProcess) {
  EXPECT_EXIT(hang(std::nullopt), testing::ExitedWithCode(3), "gpu017: stuck for .* while loading NCCL");
}

TEST(WatchdogDeathTest, KeepsASettledStatus) {
  EXPECT_EXIT(hang(base::ExitStatus::interrupted), testing::ExitedWithCode(4), testing::Eq(""));
}

}  // namespace
}  // namespace stallmap::world

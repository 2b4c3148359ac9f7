#include <gmock/gmock.h>

#include "record/skip_log.hpp"
#include "support/errors.hpp"
#include "support/mpi_world.hpp"

namespace stallmap::world {
namespace {

using test::job_world;

TEST(World, BroadcastGivesRankZerosValue) {
  World& world = job_world();
  EXPECT_EQ(world.broadcast("from " + std::to_string(world.rank())), "from 0");
  EXPECT_EQ(world.broadcast(""), "");
  const std::string large(3'000'001, '\0');
  EXPECT_TRUE(world.broadcast(world.is_root() ? large : "") == large);
}

TEST(World, GatherKeepsRankOrder) {
  World& world = job_world();
  const auto value_of = [](int rank) { return std::string(static_cast<std::size_t>(rank) * 40'000, 'x'); };
  std::vector<std::string> expected;
  for (int rank = 0; world.is_root() && rank < world.size(); ++rank) expected.push_back(value_of(rank));
  EXPECT_TRUE(world.gather(value_of(world.rank())) == expected);
}

TEST(World, GatherJoinsTablesOfUnequalLength) {
  World& world = job_world();
  const auto count = static_cast<std::size_t>(world.rank());
  const std::vector<record::SkippedRow> own(count, {.reason = "why", .files = world.rank(), .example = "path"});
  std::vector<std::int64_t> ranks;
  for (const auto& row : record::from_table<record::SkippedRow>(world.gather(record::to_table(own)))) {
    ranks.push_back(row.files);
    EXPECT_EQ(row.example, "path");
  }
  std::vector<std::int64_t> expected(count, world.rank());
  for (int rank = 1; world.is_root() && rank < world.size(); ++rank) {
    expected.insert(expected.end(), static_cast<std::size_t>(rank), rank);
  }
  EXPECT_EQ(ranks, expected);
}

TEST(World, ReductionsAgreeOnEveryRank) {
  World& world = job_world();
  const double value = 10.0 - world.rank();
  EXPECT_EQ(world.max(value), 10);
  EXPECT_EQ(world.min(value), 11 - world.size());
  EXPECT_EQ(world.low_median(value), 10 - world.size() / 2);
}

TEST(World, AVoteSurvivesOtherCollectives) {
  World& world = job_world();
  world.cast_vote(1U << static_cast<unsigned>(world.rank()));
  EXPECT_EQ(world.max(world.rank()), world.size() - 1);
  EXPECT_EQ(world.count_votes(), (1U << static_cast<unsigned>(world.size())) - 1);
}

TEST(World, OnRootRunsOnceAndSharesItsRefusal) {
  World& world = job_world();
  int calls = 0;
  EXPECT_EQ(world.on_root([&] { return std::to_string(++calls) + "-"; }), "1-");
  EXPECT_EQ(calls, world.is_root() ? 1 : 0);
  const auto refuse = []() -> std::string { throw base::UsageError("no such folder"); };
  EXPECT_EQ(test::usage_error([&] { return world.on_root(refuse); }), "no such folder");
}

TEST(World, AWaitSleeps) {
  const base::Stopwatch watch;
  const base::TimePoint end = base::now() + std::chrono::milliseconds(300);
  job_world().wait("the clock", WaitOn::this_rank, [&] { return base::Poll{.done = base::now() >= end}; });
  EXPECT_GE(watch.wall().count(), 0.3);
  EXPECT_LT(watch.cpu().count(), 0.1);
}

}  // namespace
}  // namespace stallmap::world

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "session/sampling.hpp"
#include "support/errors.hpp"
#include "support/mpi_world.hpp"
#include "support/waiting.hpp"

namespace stallmap::session {
namespace {

using namespace std::chrono_literals;
using test::job_world;
using testing::ElementsAre;

/// Numbers its samples. The last rank is slower than the rest, and can lose its input.
struct CountingSampler final : Sampler {
  bool take(base::TimePoint /*cutoff*/) override {
    const bool last_rank = job_world().rank() == job_world().size() - 1;
    std::this_thread::sleep_for(last_rank ? sample_time : sample_time / 4);
    return taken++ != cut_at || !last_rank;
  }
  void hold() override { held = taken - 1; }
  void keep() override { kept.push_back(held); }

  bool run(const Budget& budget) {
    const bool warmed_up = sample_in_lockstep(job_world(), budget, *this);
    EXPECT_EQ(job_world().max(taken), job_world().min(taken));
    const double sum = std::accumulate(kept.begin(), kept.end(), 0.0);
    EXPECT_EQ(job_world().max(sum), job_world().min(sum));
    return warmed_up;
  }

  base::Seconds sample_time = 2ms;
  int cut_at = -1;
  int taken = 0;
  int held = -1;
  std::vector<int> kept;
};

TEST(Sampling, KeepsEverySampleAfterTheWarmUpUntilTheTarget) {
  CountingSampler sampler;
  const base::Stopwatch watch;
  EXPECT_TRUE(sampler.run({.target = 400ms, .limit = 20s, .warm_up_samples = 3}));
  EXPECT_GT(watch.wall().count(), 0.25);
  EXPECT_LT(watch.wall().count(), 5);
  ASSERT_FALSE(sampler.kept.empty());
  EXPECT_GE(sampler.kept.front(), 3);
  std::vector<int> rest(static_cast<std::size_t>(sampler.taken - sampler.kept.front()));
  std::iota(rest.begin(), rest.end(), sampler.kept.front());
  EXPECT_EQ(sampler.kept, rest);
}

TEST(Sampling, RunsPastTheTargetForTheLeastSamples) {
  CountingSampler sampler;
  EXPECT_TRUE(sampler.run({.target = 0s, .limit = 60s, .least_samples = 3, .warm_up_samples = 2}));
  EXPECT_THAT(sampler.kept, ElementsAre(2, 3, 4));
}

TEST(Sampling, KeepsAWarmUpSampleIfThereIsTimeForNoOther) {
  CountingSampler sampler;
  EXPECT_FALSE(sampler.run({.target = 1s, .limit = 1s, .warm_up_samples = 2, .expected_sample = 1s}));
  EXPECT_THAT(sampler.kept, ElementsAre(0));
}

TEST(Sampling, ASampleThatOneRankCutIsKeptByNone) {
  for (const int least : {3, 10}) {
    CountingSampler sampler;
    sampler.cut_at = 3;
    EXPECT_TRUE(sampler.run({.target = 0s, .limit = 60s, .least_samples = least, .warm_up_samples = 1}));
    EXPECT_THAT(sampler.kept, ElementsAre(1, 2)) << least;
  }
}

TEST(Sampling, TheWarmUpStandsInIfTheFirstRealSampleIsCut) {
  for (const int least : {1, 10}) {
    CountingSampler sampler;
    sampler.cut_at = 2;
    EXPECT_FALSE(sampler.run({.target = 0s, .limit = 60s, .least_samples = least, .warm_up_samples = 2}));
    EXPECT_THAT(sampler.kept, ElementsAre(1)) << least;
  }
}

TEST(Sampling, KeepsNothingIfNoSampleWasWhole) {
  CountingSampler sampler;
  sampler.cut_at = 0;
  EXPECT_FALSE(sampler.run({.target = 0s, .limit = 60s, .warm_up_samples = 2}));
  EXPECT_THAT(sampler.kept, ElementsAre());
}

TEST(Sampling, ThreadsRunForTheDurationWhileTheMainOneSleeps) {
  const auto stopped = std::make_shared<std::atomic<int>>(0);
  const base::Stopwatch watch;
  run_threads(job_world(), 300ms, 3, "a test", [stopped](int, const base::Workers::StopFlag& stop) {
    if (test::eventually([&] { return static_cast<bool>(stop); })) ++*stopped;
  });
  EXPECT_EQ(*stopped, 3);
  EXPECT_GE(watch.wall().count(), 0.3);
  EXPECT_LT(watch.cpu().count(), 0.1);
}

TEST(Sampling, WorkOffTheMainThreadGivesItsValueOrItsError) {
  EXPECT_NE(off_main_thread(job_world(), "a test", [](const auto&) { return std::this_thread::get_id(); }),
            std::this_thread::get_id());
  const auto refuse = [](const auto&) -> int { throw base::UsageError("no folder"); };
  EXPECT_EQ(test::usage_error([&] { return off_main_thread(job_world(), "a test", refuse); }), "no folder");
}

}  // namespace
}  // namespace stallmap::session

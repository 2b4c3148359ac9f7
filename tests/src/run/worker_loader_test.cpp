#include "run/worker_loader.hpp"

#include <gmock/gmock.h>

#include "support/prep_setups.hpp"
#include "support/rank_files.hpp"
#include "support/waiting.hpp"

namespace stallmap::run {
namespace {

class Loader : public testing::Test {
 protected:
  WorkerLoader& start(const LoaderPlan& plan) {
    const auto threads = static_cast<int>(std::max<std::size_t>(plan.workers, 1));
    loader
        .emplace(test::make_prep_setup("none", threads, plan.slots() * plan.batch_size, {"held"}), plan,
                 test::rank_files(folder, {"a", "b", "c"}), nullptr)
        .begin_epoch();
    return loader.value();
  }
  Batch next() {
    std::optional<Batch> batch;
    test::eventually([&] { return (batch = loader.value().take()).has_value(); });
    return batch.value();
  }
  /// Once it has begun so many, and has had time to begin more.
  std::size_t settled(std::size_t samples) {
    test::eventually([&] { return loader.value().samples_begun() >= samples; });
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    return loader.value().samples_begun();
  }
  test::TempFolder folder;
  std::optional<WorkerLoader> loader;
};

TEST_F(Loader, KeepsEachWorkersPrefetchAskedFor) {
  start({.workers = 3, .prefetch = 2, .batch_size = 2});
  EXPECT_EQ(settled(12), 12);
  next();
  EXPECT_EQ(settled(14), 14);
}

TEST_F(Loader, WithoutWorkersMakesNothingAhead) {
  start({.workers = 0, .batch_size = 2});
  EXPECT_EQ(settled(0), 0);
  EXPECT_EQ(next().costs.batch_bytes, 2);
  EXPECT_EQ(settled(2), 2);
}

TEST_F(Loader, MakesNothingBeyondAnEpochsEnd) {
  WorkerLoader& started = start({.workers = 2, .batch_size = 1, .epoch_steps = 3});
  for (int step = 0; step < 3; ++step) {
    EXPECT_FALSE(started.epoch_ended());
    next();
  }
  EXPECT_TRUE(started.epoch_ended());
  EXPECT_EQ(settled(3), 3);
  started.begin_epoch();
  EXPECT_EQ(settled(6), 6);
}

TEST_F(Loader, TakesTheCachedShareFromMemoryAndReadsSeveralFilesForASample) {
  start({.workers = 1, .batch_size = 4, .reads_per_sample = 2, .cached_share = 0.25});
  EXPECT_EQ(next().costs.batch_bytes, 6 * 1 + 2 * 4);
}

TEST_F(Loader, ASamplesWaitIsNeitherStorageNorCpu) {
  start({.workers = 1, .batch_size = 2, .sample_wait = base::Seconds(0.1)});
  const Batch batch = next();
  EXPECT_GE(batch.more.blocked_seconds, 0.2);
  EXPECT_LT(batch.costs.prep_cpu_seconds + batch.costs.fetch_cpu_seconds, 0.1);
}

}  // namespace
}  // namespace stallmap::run

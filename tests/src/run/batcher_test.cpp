#include "run/batcher.hpp"

#include <gmock/gmock.h>

#include "stages/synthetic_sample.hpp"
#include "support/prep_setups.hpp"
#include "support/rank_files.hpp"
#include "support/waiting.hpp"

namespace stallmap::run {
namespace {

using test::eventually;

Batch next_batch(Batcher& batcher) {
  std::optional<Batch> batch;
  eventually([&] { return (batch = batcher.take()).has_value(); });
  return batch.value();
}

/// The first byte of each tensor.
std::string initials(const Batch& batch, const stages::PrepSetup& setup) {
  std::string found;
  for (std::size_t at = 0; at < batch.tensors.size(); at += setup.tensor_size) {
    found += static_cast<char>(batch.tensors[at]);
  }
  return found;
}

TEST(Batcher, FillsBatchesInOrderRoundTheRing) {
  const auto setup = test::make_prep_setup("none", 1, 6, {"a", "b", "c", "d", "e"});
  Batcher batcher(setup, 2, 3, nullptr);
  for (const char* expected : {"ab", "cd", "ea", "bc", "de", "ab", "cd"}) {
    const Batch batch = next_batch(batcher);
    EXPECT_EQ(initials(batch, *setup), expected);
    EXPECT_EQ(batch.costs.batch_bytes, 2);
    batcher.release();
  }
}

TEST(Batcher, NeverOverwritesABatchThatIsInUse) {
  const auto setup = test::make_prep_setup("none", 4, 6, {"a", "b", "c", "d", "e"});
  Batcher batcher(setup, 2, 3, nullptr);
  for (int batch = 0; batch < 3; ++batch) next_batch(batcher);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_EQ(batcher.samples_begun(), 6);
  EXPECT_FALSE(batcher.take());
  batcher.release();
  next_batch(batcher);
  EXPECT_EQ(batcher.samples_begun(), 8);
}

TEST(Batcher, ABadFileCostsItsTimeButFillsNoPlace) {
  const std::string photo = stages::synthetic_photo(0);
  const auto setup = test::make_prep_setup("image", 1, 4, {"text", photo});
  Batcher batcher(setup, 2, 2, nullptr);
  const Batch batch = next_batch(batcher);
  EXPECT_EQ(batch.costs.batch_bytes, 2 * (photo.size() + 4));
  EXPECT_GT(batch.costs.prep_cpu_seconds, 0);
  EXPECT_THAT(setup->skipped->totals(), testing::ElementsAre(testing::FieldsAre("not a JPEG or PNG", 1, "0")));
}

TEST(Batcher, TakesFetchedFilesAndChargesTheirReads) {
  const test::TempFolder folder;
  const auto files = std::make_shared<data::ReadAhead>(test::rank_files(folder, {"x", "y", "z"}), 2);
  const base::Workers reader(1, [files](int /*index*/, const auto& stop) { files->fill(stop); });
  const auto setup = test::make_prep_setup("none", 1, 6, {});
  Batcher batcher(setup, 3, 2, files);
  const Batch batch = next_batch(batcher);
  EXPECT_THAT(initials(batch, *setup), testing::UnorderedElementsAre('x', 'y', 'z'));
  EXPECT_GT(batch.costs.fetch_seconds, 0);
}

TEST(Batcher, StopsWhileStarved) {
  const test::TempFolder folder;
  const auto unfed = std::make_shared<data::ReadAhead>(test::rank_files(folder, {"x"}), 2);
  Batcher batcher(test::make_prep_setup("none", 2, 4, {}), 2, 2, unfed);
  EXPECT_TRUE(eventually([&] { return batcher.samples_begun() == 2; }));
  batcher.workers().request_stop();
  EXPECT_TRUE(eventually([&] { return batcher.workers().finished(); }));
  EXPECT_FALSE(batcher.take());
}

TEST(Batcher, TheRingKeepsEveryThreadBusy) {
  EXPECT_EQ(ring_depth(8, 256), 3);
  EXPECT_EQ(ring_depth(9, 2), 7);
}

}  // namespace
}  // namespace stallmap::run

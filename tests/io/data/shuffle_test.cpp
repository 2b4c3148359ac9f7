#include "io/data/shuffle.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <set>

namespace stallmap::data {
namespace {

TEST(Shuffle, IsAPermutationAtEverySize) {
  for (const std::uint64_t size : {1UL, 2UL, 3UL, 4UL, 5UL, 15UL, 16UL, 17UL, 1000UL, 4097UL}) {
    std::set<std::uint64_t> seen;
    for (std::uint64_t position = 0; position < size; ++position) seen.insert(shuffled(position, size, size));
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(Shuffle, SeparatesNeighboursAndDependsOnTheSeed) {
  constexpr std::uint64_t kSize = 10'000;
  double distance = 0;
  int unmoved = 0;
  for (std::uint64_t position = 1; position < kSize; ++position) {
    const std::uint64_t file = shuffled(position, kSize, 1);
    distance += std::abs(static_cast<double>(file) - static_cast<double>(shuffled(position - 1, kSize, 1)));
    unmoved += file == shuffled(position, kSize, 2) ? 1 : 0;
  }
  EXPECT_NEAR(distance / kSize, kSize / 3.0, 150) << "the mean distance of two random points";
  EXPECT_LT(unmoved, 10);
}

TEST(FileOrder, TheRanksTogetherReadEachFileOnceAnEpoch) {
  constexpr std::size_t kFiles = 100;
  std::deque<FileOrder> ranks;
  for (int rank = 0; rank < 3; ++rank) ranks.emplace_back(kFiles, rank, 3, 7);
  std::array<std::vector<std::uint64_t>, 2> epochs;
  for (std::size_t turn = 0; turn < 2 * kFiles; ++turn)
    epochs.at(turn / kFiles).push_back(ranks[turn % 3].next());
  for (const auto& epoch : epochs) EXPECT_EQ(std::set(epoch.begin(), epoch.end()).size(), kFiles);
  EXPECT_NE(epochs[0], epochs[1]);
}

TEST(FileOrder, MoreRanksThanFilesStillMeetEveryFile) {
  FileOrder order(2, 5, 8, 7);
  std::set<std::uint64_t> seen;
  for (int turn = 0; turn < 40; ++turn) seen.insert(order.next());
  EXPECT_THAT(seen, testing::ElementsAre(0, 1));
}

}  // namespace
}  // namespace stallmap::data

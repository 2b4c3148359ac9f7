#include "io/bench/file_layout.hpp"

#include <gmock/gmock.h>

#include <set>

#include "io/bench/tally.hpp"

namespace stallmap::bench {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

std::vector<base::Bytes> offsets(const Extent& extent) {
  std::vector<base::Bytes> all;
  for (std::uint64_t turn = 0; turn < extent.transfers(); ++turn) all.push_back(extent.offset(turn));
  return all;
}

TEST(FileLayout, RanksTakeTurnsInEachSegmentOfASharedFile) {
  BenchRequest request{.block = 16, .transfer = 8, .segments = 2};
  EXPECT_THAT(offsets(Extent(request, 1, 3)), ElementsAre(16, 24, 64, 72));
  EXPECT_EQ(Extent(request, 1, 3).transfers_within(79), 3);
  EXPECT_EQ(Extent(request, 2, 3).transfers_within(30), 0);
  request.file_per_rank = true;
  EXPECT_THAT(offsets(Extent(request, 1, 3)), ElementsAre(0, 8, 16, 24));
}

TEST(FileLayout, AShuffleCoversTheSameOffsets) {
  BenchRequest request{.block = 800, .transfer = 8, .segments = 2};
  const auto in_order = offsets(Extent(request, 1, 2));
  request.random_offsets = 1;
  EXPECT_NE(offsets(Extent(request, 1, 2)), in_order);
  EXPECT_THAT(offsets(Extent(request, 1, 2)), testing::UnorderedElementsAreArray(in_order));
}

TEST(FileLayout, NamesAreIors) {
  BenchRequest request{.path = "a/f@b/g", .file_per_rank = true};
  EXPECT_EQ(file_name(request, 3), "b/g.00000003");
  request.folder_per_rank = true;
  EXPECT_EQ(file_name(request, 2), "a/2/f.00000002");
}

TEST(FileLayout, ReorderingReadsEveryRanksDataOnce) {
  EXPECT_EQ(owner_to_read({.shift_nodes = 2}, 9, 12, 4, 0), 5);
  std::set<int> owners;
  for (int rank = 0; rank < 12; ++rank) owners.insert(owner_to_read({.shuffle_ranks = true}, rank, 12, 4, 0));
  EXPECT_EQ(owners.size(), 12);
}

TEST(Tally, EveryLatencyLiesInANarrowBinAndALongRunKeepsFewIntervals) {
  for (const std::chrono::nanoseconds latency : {1ns, 63ns, 64ns, 1'234'567ns, std::chrono::nanoseconds(2h)}) {
    Tally tally;
    tally.add(latency, 0s);
    const LatencyRow bin = tally.latencies(0).at(0);
    EXPECT_LE(bin.from_seconds, base::Seconds(latency).count());
    EXPECT_GT(bin.to_seconds, base::Seconds(latency).count());
    EXPECT_LE(bin.to_seconds - bin.from_seconds, std::max(1.001e-9, bin.from_seconds / 31));
  }
  Tally early;
  Tally late;
  early.add(1ms, 50ms);
  late.add(1ms, 1h);
  early.merge(late);
  const auto rows = early.progress(0, 0, 10);
  EXPECT_LE(rows.size(), 128);
  EXPECT_EQ(rows.front().bytes + rows.back().bytes, 20);
  EXPECT_TRUE(rows.back().from_seconds <= 3600 && 3600 < rows.back().to_seconds);
}

}  // namespace
}  // namespace stallmap::bench

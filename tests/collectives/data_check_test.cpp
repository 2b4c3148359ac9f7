#include "collectives/data_check.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "collectives/sweep_request.hpp"
#include "support/errors.hpp"

namespace stallmap::collectives {
namespace {

using core::Collective;

TEST(Element, SmallFloatsHaveTheirStandardCodes) {
  const auto code = [](Element element, double value) {
    return std::bit_cast<std::uint64_t>(encode(element, value));
  };
  EXPECT_EQ(code(Element::half, 1), 0x3c00);
  EXPECT_EQ(code(Element::half, -2049), 0xe800);  // a tie goes to the even code
  EXPECT_EQ(code(Element::half, std::exp2(-24)), 1);
  EXPECT_EQ(code(Element::bfloat16, 3.140625), 0x4049);
  EXPECT_EQ(code(Element::f8e4m3, 16), 0x58);
  EXPECT_EQ(code(Element::f8e5m2, -0.75), 0xba);
  EXPECT_EQ(decode(Element::f8e4m3, encode(Element::f8e4m3, std::exp2(-9)).data()), std::exp2(-9));
  EXPECT_EQ(decode(Element::half, encode(Element::half, 1e9).data()), 65504);
}

/// Ranks in one process, with the collective done by hand.
struct Ranks {
  Ranks(const Call& what, int count) : call(what) {
    std::vector<int> all(static_cast<std::size_t>(count));
    std::iota(all.begin(), all.end(), 0);
    for (const int rank : all) {
      buffers.push_back({host->allocate(call.requested), host->allocate(call.requested), call.requested});
      checks.emplace_back(call, Group(all, rank), 7, [] {}).write(buffers.back(), {});
    }
  }
  [[nodiscard]] std::byte* input(std::size_t rank) const {
    return static_cast<std::byte*>(buffers[rank].send->data());
  }
  [[nodiscard]] std::byte* output(std::size_t rank) const {
    return static_cast<std::byte*>(buffers[rank].receive->data());
  }

  /// Every partial sum is rounded to the type, as on a GPU.
  void sum_into_rank_0(std::size_t first_rank) const {
    const core::Bytes width = width_of(call.element);
    for (core::Bytes at = 0; at < call.requested; at += width) {
      auto sum = encode(call.element, 0);
      for (std::size_t rank = first_rank; rank < buffers.size(); ++rank)
        sum = encode(call.element, decode(call.element, sum.data()) + decode(call.element, input(rank) + at));
      std::memcpy(output(0) + at, sum.data(), width);
    }
  }
  Mismatch compare() { return checks[0].compare(buffers[0], {}); }

  Call call;
  std::unique_ptr<device::Device> host = device::open_emulated();
  std::vector<Buffers> buffers;
  std::vector<DataCheck> checks;
};

TEST(DataCheck, SumsStayExactInEveryTypeOnManyRanksAndShowAMissingOne) {
  for (std::size_t type = 0; type < kElementNames.size(); ++type) {
    const auto element = static_cast<Element>(type);
    Ranks ranks({.element = element, .requested = 512 * width_of(element)}, 70);
    EXPECT_EQ(ranks.compare().elements, 512) << "an output that was never written, of " << name_of(element);
    ranks.sum_into_rank_0(0);
    EXPECT_EQ(ranks.compare().elements, 0) << name_of(element);
    ranks.sum_into_rank_0(1);
    EXPECT_GT(ranks.compare().elements, 0) << name_of(element);
  }
}

TEST(DataCheck, AnAverageThatWasNotDividedIsWrong) {
  for (const Element element : {Element::float32, Element::bfloat16, Element::f8e5m2}) {
    Ranks ranks({.element = element, .reduce = Reduce::avg, .requested = 64 * width_of(element)}, 2);
    ranks.sum_into_rank_0(0);
    EXPECT_EQ(ranks.compare().elements, 64) << name_of(element);
  }
}

TEST(DataCheck, ABlockForAnotherRankIsWrongAndItsSenderIsKnown) {
  constexpr core::Bytes kBlock = 128 * core::kKiB;
  Ranks ranks({.collective = Collective::alltoall, .requested = 3 * kBlock}, 3);
  for (std::size_t rank = 0; rank < 3; ++rank)
    std::memcpy(ranks.output(0) + rank * kBlock, ranks.input(rank), kBlock);
  EXPECT_EQ(ranks.compare().elements, 0);
  std::memcpy(ranks.output(0) + 2 * kBlock, ranks.input(2) + kBlock, kBlock);
  const Mismatch mismatch = ranks.compare();
  EXPECT_EQ(std::tuple(mismatch.elements, mismatch.first, mismatch.source),
            std::tuple(kBlock / 4, 2 * kBlock / 4, 2));
}

TEST(Split, RulesAreThoseOfNcclTests) {
  EXPECT_EQ(split_colour("MOD 8", 19), 3);
  EXPECT_EQ(split_colour("div8", 19), 2);
  EXPECT_EQ(split_colour("AND 0x7", 19), 3);
  EXPECT_EQ(split_colour("| 0b100", 19), 23);
  EXPECT_EQ(split_colour("%2", 19), 1);
  for (const char* bad : {"MOD 0", "MOD", "8", "MOD 8 nodes", "XOR 1", "DIV -2"})
    EXPECT_THAT(test::usage_error([&] { return split_colour(bad, 1); }),
                testing::HasSubstr("NCCL_TESTS_SPLIT is"));
}

}  // namespace
}  // namespace stallmap::collectives

#include "collectives/sweep/data_check.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "collectives/sweep/request.hpp"
#include "support/errors.hpp"

namespace stallmap::sweep {
namespace {

using base::Collective;

TEST(Element, SmallFloatsHaveTheirStandardCodes) {
  const auto code = [](transport::Element element, double value) {
    return std::bit_cast<std::uint64_t>(transport::encode(element, value));
  };
  EXPECT_EQ(code(transport::Element::half, 1), 0x3c00);
  EXPECT_EQ(code(transport::Element::half, -2049), 0xe800);  // a tie goes to the even code
  EXPECT_EQ(code(transport::Element::half, std::exp2(-24)), 1);
  EXPECT_EQ(code(transport::Element::bfloat16, 3.140625), 0x4049);
  EXPECT_EQ(code(transport::Element::f8e4m3, 16), 0x58);
  EXPECT_EQ(code(transport::Element::f8e5m2, -0.75), 0xba);
  EXPECT_EQ(transport::decode(transport::Element::f8e4m3,
                              transport::encode(transport::Element::f8e4m3, std::exp2(-9)).data()),
            std::exp2(-9));
  EXPECT_EQ(
      transport::decode(transport::Element::half, transport::encode(transport::Element::half, 1e9).data()),
      65504);
}

/// Ranks in one process, with the collective done by hand.
struct Ranks {
  Ranks(const transport::Call& what, int count) : call(what) {
    std::vector<int> all(static_cast<std::size_t>(count));
    std::iota(all.begin(), all.end(), 0);
    for (const int rank : all) {
      buffers.push_back({host->allocate(call.requested), host->allocate(call.requested), call.requested});
      checks.emplace_back(call, transport::Group(all, rank), 7, [] {}).write(buffers.back(), {});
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
    const base::Bytes width = transport::width_of(call.element);
    for (base::Bytes at = 0; at < call.requested; at += width) {
      auto sum = transport::encode(call.element, 0);
      for (std::size_t rank = first_rank; rank < buffers.size(); ++rank)
        sum = transport::encode(call.element, transport::decode(call.element, sum.data()) +
                                                  transport::decode(call.element, input(rank) + at));
      std::memcpy(output(0) + at, sum.data(), width);
    }
  }
  Mismatch compare() { return checks[0].compare(buffers[0], {}); }

  transport::Call call;
  std::unique_ptr<device::Device> host = device::open_emulated();
  std::vector<transport::Buffers> buffers;
  std::vector<DataCheck> checks;
};

TEST(DataCheck, SumsStayExactInEveryTypeOnManyRanksAndShowAMissingOne) {
  for (std::size_t type = 0; type < transport::kElementNames.size(); ++type) {
    const auto element = static_cast<transport::Element>(type);
    Ranks ranks({.element = element, .requested = 512 * transport::width_of(element)}, 70);
    EXPECT_EQ(ranks.compare().elements, 512)
        << "an output that was never written, of " << transport::name_of(element);
    ranks.sum_into_rank_0(0);
    EXPECT_EQ(ranks.compare().elements, 0) << transport::name_of(element);
    ranks.sum_into_rank_0(1);
    EXPECT_GT(ranks.compare().elements, 0) << transport::name_of(element);
  }
}

TEST(DataCheck, AnAverageThatWasNotDividedIsWrong) {
  for (const transport::Element element :
       {transport::Element::float32, transport::Element::bfloat16, transport::Element::f8e5m2}) {
    Ranks ranks(
        {.element = element, .reduce = transport::Reduce::avg, .requested = 64 * transport::width_of(element)},
        2);
    ranks.sum_into_rank_0(0);
    EXPECT_EQ(ranks.compare().elements, 64) << transport::name_of(element);
  }
}

TEST(DataCheck, ABlockForAnotherRankIsWrongAndItsSenderIsKnown) {
  constexpr base::Bytes kBlock = 128 * base::kKiB;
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
}  // namespace stallmap::sweep

#include "base/statistics.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace stallmap::base {
namespace {

TEST(Statistics, NothingGivesNan) {
  EXPECT_TRUE(std::isnan(mean({})));
  EXPECT_TRUE(std::isnan(maximum({})));
  EXPECT_TRUE(std::isnan(low_median({})));
  EXPECT_TRUE(std::isnan(standard_error(std::vector{1.0})));
}

TEST(Statistics, Centres) {
  const std::vector<double> values{9, 1, 4, 2};
  EXPECT_EQ(mean(values), 4);
  EXPECT_EQ(maximum(values), 9);
  EXPECT_EQ(low_median(values), 2);
  EXPECT_EQ(low_median({9, 1, 4}), 4);
}

TEST(Statistics, StandardErrorIsOverBlocks) {
  EXPECT_DOUBLE_EQ(standard_error(std::vector<double>{1, 2, 3}), 1 / std::sqrt(3));
  std::vector<double> jitter;
  std::vector<double> drift;
  for (int step = 0; step < 16; ++step) {
    jitter.push_back(step % 2);
    drift.push_back(step < 8 ? 0 : 1);
  }
  EXPECT_EQ(standard_error(jitter), 0);
  EXPECT_DOUBLE_EQ(standard_error(drift), 0.5 / std::sqrt(7));
}

}  // namespace
}  // namespace stallmap::base

#include "collectives/gradient.hpp"

#include <gtest/gtest.h>

namespace stallmap::collectives {
namespace {

TEST(Gradient, HasBucketsOf25MiBButEnoughToOverlap) {
  EXPECT_EQ(gradient_buckets(4), 1);
  EXPECT_EQ(gradient_buckets(256 * core::kKiB), 1);
  EXPECT_EQ(gradient_buckets(core::kMiB), 4);
  EXPECT_EQ(gradient_buckets(251 * core::kMiB), 11);
  EXPECT_EQ(gradient_buckets(100 * core::kGiB), 256);
}

}  // namespace
}  // namespace stallmap::collectives

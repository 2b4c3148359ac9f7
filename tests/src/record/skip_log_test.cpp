#include "record/skip_log.hpp"

#include <gmock/gmock.h>

namespace stallmap::record {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

TEST(SkipLog, CountsAFileOnceAcrossEpochsAndRanks) {
  SkipLog one;
  SkipLog other;
  for (const char* path : {"b", "a", "b"}) one.add("empty", path);
  other.add("empty", "b");
  other.add("cut off", "c");
  one.merge(other.itemised(10));
  EXPECT_THAT(one.totals(), ElementsAre(FieldsAre("cut off", 1, "c"), FieldsAre("empty", 2, "a")));
}

TEST(SkipLog, KeepsTheCountBeyondItsCaps) {
  SkipLog log;
  for (int file = 0; file < 20'000; ++file) log.add("empty", std::to_string(file));
  EXPECT_THAT(log.itemised(1), ElementsAre(FieldsAre("empty", 1, "0"), FieldsAre("empty", 19'999, "")));
  SkipLog merged;
  merged.merge(log.itemised(5));
  EXPECT_THAT(merged.totals(), ElementsAre(FieldsAre("empty", 20'000, "0")));
}

}  // namespace
}  // namespace stallmap::record

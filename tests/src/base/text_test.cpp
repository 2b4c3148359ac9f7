#include "base/text.hpp"

#include <gmock/gmock.h>

namespace stallmap::base {
namespace {

using testing::ElementsAre;

TEST(Text, SplitsTrimsAndJoins) {
  EXPECT_THAT(split("a,,b", ','), ElementsAre("a", "", "b"));
  EXPECT_THAT(split("", ','), ElementsAre());
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
  EXPECT_EQ(join({"a", "", "b"}, "; "), "a; ; b");
  EXPECT_EQ(lower_case("A.JPEG-É"), "a.jpeg-É");
}

TEST(Text, Counts) {
  EXPECT_EQ(counted(1, "rank"), "1 rank");
  EXPECT_EQ(counted(0, "rank"), "0 ranks");
  EXPECT_EQ(counted(1200, "file"), "1,200 files");
  EXPECT_EQ(counted(1.0, "row was", "rows were"), "1 row was");
  EXPECT_EQ(counted(2, "row was", "rows were"), "2 rows were");
  EXPECT_EQ(counted(1.5, "core"), "1.5 cores");
  EXPECT_EQ(counted(1.0001, "hour"), "1 hour");
}

TEST(Text, PrintableKeepsUtf8) {
  EXPECT_EQ(printable("é 猫 😀\n"), "é 猫 😀\n");
}

TEST(Text, PrintableEscapesTheRest) {
  EXPECT_EQ(printable("caf\xe9"), R"(caf\xe9)");
  EXPECT_EQ(printable(std::string("\x1b[0\0", 4)), R"(\x1b[0\x00)");
  EXPECT_EQ(printable("\xe0\x80\xaf"), R"(\xe0\x80\xaf)") << "overlong";
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)") << "surrogate";
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)") << "C1 control";
}

TEST(Text, SuggestsOnlyCloseWords) {
  const std::vector<std::string> words{"time", "timeout", "batch-size", "io"};
  EXPECT_EQ(closest_word("timout", words), "timeout");
  EXPECT_EQ(closest_word("batch", words), "batch-size");
  EXPECT_EQ(closest_word("network", words), std::nullopt);
  EXPECT_EQ(closest_word("xy", words), std::nullopt);
}

}  // namespace
}  // namespace stallmap::base

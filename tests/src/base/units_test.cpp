#include "base/units.hpp"

#include <gmock/gmock.h>

#include "support/errors.hpp"

namespace stallmap::base {
namespace {

using test::usage_error;
using testing::HasSubstr;

TEST(Units, EverySizeSuffixIsBinary) {
  for (const char* text : {"4096", "4096B", "4K", "4k", "4KiB", "4KB", " 4 K "}) {
    EXPECT_EQ(parse_size(text), 4096) << text;
  }
  EXPECT_EQ(parse_size("0"), 0);
  EXPECT_EQ(parse_size("100M"), 104857600);
  EXPECT_EQ(parse_size("1.5G"), 1610612736);
  EXPECT_EQ(parse_size("2T"), 2199023255552);
}

TEST(Units, AMisspeltSizeIsQuoted) {
  for (const std::string text : {"", "K", "-1", "4Q", "4Ki", "1.5", "1..5K", "1e3", "nan", "4K4"}) {
    EXPECT_THAT(usage_error([&] { return parse_size(text); }), HasSubstr("'" + text + "' is not a size"));
  }
  EXPECT_THAT(usage_error([] { return parse_size("99999999T"); }), HasSubstr("too large"));
}

TEST(Units, DurationsAreExact) {
  EXPECT_EQ(parse_duration("250us").count(), 0.00025);
  EXPECT_EQ(parse_duration("100ms").count(), 0.1);
  EXPECT_EQ(parse_duration("1.5s").count(), 1.5);
  EXPECT_EQ(parse_duration("5m").count(), 300);
  EXPECT_EQ(parse_duration("1h").count(), 3600);
}

TEST(Units, ADurationNeedsAUnit) {
  for (const char* text : {"60", "", "ms", "-5s", "5 days"}) {
    EXPECT_THAT(usage_error([&] { return parse_duration(text); }), HasSubstr("give a unit")) << text;
  }
  EXPECT_THAT(usage_error([] { return parse_duration("9000h"); }), HasSubstr("limit of a year"));
}

TEST(Units, IntegersKeepToTheirRange) {
  EXPECT_EQ(parse_integer("1", 1, 8), 1);
  EXPECT_EQ(parse_integer(" 8", 1, 8), 8);
  for (const char* text : {"0", "9", "-1", "2.0", "2x", "", "99999999999999999999"}) {
    EXPECT_THAT(usage_error([&] { return parse_integer(text, 1, 8); }), HasSubstr("from 1 to 8")) << text;
  }
}

TEST(Units, Switches) {
  for (const char* text : {"on", "TRUE", "yes", "1"}) EXPECT_TRUE(parse_switch(text)) << text;
  for (const char* text : {"Off", "false", "no", "0"}) EXPECT_FALSE(parse_switch(text)) << text;
  EXPECT_EQ(usage_error([] { return parse_switch("maybe"); }), "'maybe' is neither on nor off");
}

TEST(Units, NumbersHaveThreeDigitsOrSeparators) {
  EXPECT_EQ(format_number(0), "0");
  EXPECT_EQ(format_number(0.5234), "0.523");
  EXPECT_EQ(format_number(99.94), "99.9");
  EXPECT_EQ(format_number(99.96), "100");
  EXPECT_EQ(format_number(999.6), "1,000");
  EXPECT_EQ(format_number(1234567), "1,234,567");
  EXPECT_EQ(format_number(-123456), "-123,456");
  EXPECT_EQ(format_number(-1.5), "-1.5");
}

TEST(Units, QuantitiesChooseTheirUnit) {
  EXPECT_EQ(format_size(512), "512 B");
  EXPECT_EQ(format_size(97.5 * kMiB), "97.5 MiB");
  EXPECT_EQ(format_duration(Seconds(0.00025)), "250 us");
  EXPECT_EQ(format_duration(Seconds(0.036)), "36 ms");
  EXPECT_EQ(format_duration(Seconds(90)), "90 s");
  EXPECT_EQ(format_duration(Seconds(0.9999)), "1 s");
  EXPECT_EQ(format_duration(Seconds(0.0009999)), "1 ms");
  EXPECT_EQ(format_rate(6.5e6), "6.5 MB/s");
  EXPECT_EQ(format_rate(999.9e6), "1 GB/s");
  EXPECT_EQ(format_rate(3.35e12), "3,350 GB/s");
  EXPECT_EQ(format_rate(3400), "3.4 kB/s");
  EXPECT_EQ(format_rate(0), "0 B/s");
  EXPECT_EQ(format_ratio(0.44), "44%");
  EXPECT_EQ(format_ratio(0.002), "under 1%");
  EXPECT_EQ(format_percent(NAN), "nan%");
  EXPECT_EQ(format_percent(-0.001), "0%");
  EXPECT_EQ(format_percent(0.406), "41%");
}

}  // namespace
}  // namespace stallmap::base

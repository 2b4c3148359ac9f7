#include "options/settings_file.hpp"

#include <gmock/gmock.h>

#include "options/text_file.hpp"

namespace stallmap::options {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> entries(const std::string& text) {
  std::vector<std::string> found;
  for (const Setting& setting : parse_settings(normalise_text(text), "f")) {
    found.push_back(setting.section + "|" + setting.name + "|" + setting.value);
  }
  return found;
}

std::string refusal(const std::string& text) {
  try {
    entries(text);
  } catch (const base::UsageError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(SettingsFile, IniKeepsWhatLooksLikeACommentInsideAValue) {
  EXPECT_THAT(entries("# top\ndata = /a#b;c  # note\n[Run]\n--Batch_Size=8\njson = \"x # y\" ; note\n"),
              ElementsAre("|data|/a#b;c", "run|batch-size|8", "run|json|x # y"));
}

TEST(SettingsFile, YamlIsKnownByItsFirstEntry) {
  EXPECT_THAT(entries("# top\ntime: 30s\nrun:\n  overlap: off\n"), ElementsAre("|time|30s", "run|overlap|off"));
  EXPECT_THAT(entries("data = c:/x"), ElementsAre("|data|c:/x"));
}

TEST(SettingsFile, EveryEncodingAndLineEndGivesTheSame) {
  using namespace std::string_literals;
  for (const std::string& text :
       {"a=é\nb=2"s, "\xef\xbb\xbf"s + "a=é\r\nb=2\r\n", "a=é\rb=2\r"s,
        "\xff\xfe"s + "a\0=\0\xe9\0\r\0\n\0b\0=\0"s + "2\0"s, "\xfe\xff\0a\0=\0\xe9\0\n\0b\0=\0"s + "2"}) {
    EXPECT_THAT(entries(text), ElementsAre("|a|é", "|b|2"));
  }
  EXPECT_EQ(normalise_text("\xff\xfe\x3d\xd8\x00\xde"s), "\U0001F600");
  EXPECT_EQ(normalise_text("\xff\xfez\0\n"s), "z") << "half a character";
  EXPECT_THAT(entries("data = /caf\xe9\r\n"), ElementsAre("|data|/caf\xe9")) << "a path keeps its bytes";
  EXPECT_THAT(refusal("\xdd\x73\x66\x73"), HasSubstr("cannot read UTF-EBCDIC"));
}

TEST(SettingsFile, NoBreakSpacesAreSpaces) {
  EXPECT_THAT(entries("a\u00a0=\u00a01\u00a0# note"), ElementsAre("|a|1"));
  EXPECT_THAT(entries("a:\u00a01"), ElementsAre("|a|1"));
}

TEST(SettingsFile, MistakesAreGivenWithTheirLine) {
  EXPECT_THAT(refusal("a = 1\n\nbatch-size 8\n"), HasSubstr("f, line 3: write each option as"));
  EXPECT_THAT(refusal("a_b = 1\na-b = 2\n"), HasSubstr("f, line 2: a-b is set twice"));
  EXPECT_THAT(refusal("a = 'x\n"), HasSubstr("line 1: the quotes"));
  EXPECT_THAT(refusal("a: 1\nb: [1, 2]\n"), HasSubstr("line 2: b needs one value"));
  EXPECT_THAT(refusal("a: 1\nb:\n"), HasSubstr("line 2: b needs one value"));
  EXPECT_THAT(refusal("a: 1\nb: {\n"), HasSubstr("not valid YAML"));
}

TEST(Settings, LastSourceWinsAndABadValueSaysWhereItCameFrom) {
  Settings settings;
  settings.add(parse_settings("time = 5\nsize = 1K", "site.conf"));
  settings.add({{"size", "2K", "--size"}});
  EXPECT_EQ(settings.size("size"), 2048U);
  EXPECT_EQ(settings.size("absent"), std::nullopt);
  EXPECT_THAT(
      [&] { return settings.duration("time"); },
      testing::ThrowsMessage<base::UsageError>(HasSubstr("site.conf, line 1: time: '5' is not a duration")));
}

}  // namespace
}  // namespace stallmap::options

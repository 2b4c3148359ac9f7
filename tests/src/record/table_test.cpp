#include "record/table.hpp"

#include <gmock/gmock.h>

#include <set>

#include "record/packing.hpp"
#include "record/record.hpp"
#include "record/skip_log.hpp"
#include "support/errors.hpp"

namespace stallmap::record {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

TEST(Table, AppendsAndGivesItsRowsBack) {
  Table table = to_table(std::vector<SkippedRow>{{.reason = "empty", .files = 2, .example = "a"}});
  table.append(to_table(std::vector<SkippedRow>{{.reason = "hidden", .files = 3, .example = "b"}}));
  EXPECT_THAT(from_table<SkippedRow>(table),
              ElementsAre(FieldsAre("empty", 2, "a"), FieldsAre("hidden", 3, "b")));
  EXPECT_THAT(from_table<SkippedRow>(Table{}), ElementsAre());
}

TEST(Table, IgnoresNewColumnsAndNamesAMissingOne) {
  Table table = to_table(std::vector<SkippedRow>{{.reason = "empty", .files = 2, .example = "a"}});
  table.columns.push_back({"newer", "", "", std::vector{1.0}});
  EXPECT_EQ(from_table<SkippedRow>(table).at(0).files, 2);
  table.columns[1].values = std::vector{2.0};
  EXPECT_THAT(test::usage_error([&] { return from_table<SkippedRow>(table); }), HasSubstr("'files'"));
}

TEST(Packing, ValuesComeBackInOrder) {
  const std::string text("a\0b", 3);
  const std::string bytes =
      pack(7) + pack_text(text) +
      pack_rows(to_table(std::vector<SkippedRow>{{.reason = "why", .files = 5, .example = ""}})) + pack(0.5);
  Unpacker fields(bytes);
  EXPECT_EQ(fields.take<int>(), 7);
  EXPECT_EQ(fields.take_text(), text);
  Table table = to_table(std::vector<SkippedRow>{});
  fields.take_rows(table);
  EXPECT_THAT(from_table<SkippedRow>(table), ElementsAre(FieldsAre("why", 5, "")));
  EXPECT_EQ(fields.take<double>(), 0.5);
  EXPECT_TRUE(fields.empty());
}

TEST(Packing, AShortMessageIsAnError) {
  const std::string bytes = pack_text("whole").substr(0, 10);
  EXPECT_THAT(test::measurement_error([&] { return Unpacker(bytes).take_text(); }), HasSubstr("malformed"));
}

TEST(Record, AbsentAttributesAreNanOrEmpty) {
  const Attributes attributes{{"count", std::int64_t{3}}, {"word", "text"}};
  EXPECT_EQ(number_of(attributes, "count"), 3);
  EXPECT_EQ(text_of(attributes, "word"), "text");
  EXPECT_TRUE(std::isnan(number_of(attributes, "word")));
  EXPECT_TRUE(std::isnan(number_of(attributes, "absent")));
  EXPECT_EQ(text_of(attributes, "count"), "");
}

TEST(Record, AProbeIsAddedOnceAsNotTested) {
  RunRecord record;
  EXPECT_EQ(record.find_probe("gpu"), nullptr);
  record.probe("gpu").reason = "why";
  EXPECT_EQ(record.probe("gpu").reason, "why");
  ASSERT_EQ(record.probes.size(), 1);
  EXPECT_EQ(record.probes[0].status, "not_tested");
  EXPECT_EQ(record.probes[0].table("absent").rows(), 0);
}

}  // namespace
}  // namespace stallmap::record

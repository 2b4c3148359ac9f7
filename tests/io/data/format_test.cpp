#include <gmock/gmock.h>

#include "base/noise.hpp"
#include "io/data/read_ledger.hpp"
#include "support/footer_format.hpp"
#include "support/memory_source.hpp"
#include "support/rank_files.hpp"

namespace stallmap::data {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Pair;

std::string payload_of(const std::optional<Sample>& sample) {
  return {reinterpret_cast<const char*>(sample.value().bytes.data()), sample.value().bytes.size()};
}

class NewKinds : public testing::Test {
 protected:
  NewKinds() {
    for (const std::size_t pages : {3UL, 200UL, 1UL})
      base::Noise(pages).fill(written.emplace_back(pages * page, '\0'));
  }
  std::shared_ptr<RankFiles> in_memory(const Format& format, const std::string& file) {
    source = std::make_shared<test::MemorySource>(std::map<std::string, std::string, std::less<>>{{"0", file}});
    record::SkipLog skipped;
    return test::rank_files(source, source->list({}, 0, skipped).files, {.format = &format});
  }
  std::shared_ptr<RankFiles> indexed() {
    return in_memory(test::kFooterFormat, test::file_of(test::kFooterFormat, written));
  }

  base::Bytes page = base::page_size();
  std::vector<std::string> written;
  std::shared_ptr<test::MemorySource> source;
};

TEST_F(NewKinds, AFormatReadsItsFooterAndThenOnlyTheRangesThatItWants) {
  SampleStream stream(indexed());
  const std::array held{stream.next({}), stream.next({}), stream.next({})};
  EXPECT_FALSE(stream.in_a_file());

  for (std::size_t i = 0; i < held.size(); ++i) EXPECT_TRUE(payload_of(held.at(i)) == written.at(2 - i)) << i;
  EXPECT_THAT(source->reads(), ElementsAre(Pair(204 * page, 64), Pair(203 * page, page),
                                           Pair(3 * page, 200 * page), Pair(0, 3 * page)));
  EXPECT_NEAR(held[0].value().read_time.count(), 0.002, 1e-9) << "the first sample pays for the footer";
  EXPECT_NEAR(held[1].value().read_time.count(), 0.001, 1e-9);
}

TEST_F(NewKinds, AnIndexIsReadPastThePageCacheByEveryEngine) {
  const test::TempFolder folder;
  const std::vector<std::string> odd{"a", written[1] + "b", std::string(5000, 'c'), "d"};
  for (const EngineKind* engine : test::usable_engines()) {
    SampleStream stream(test::rank_files(folder, {test::file_of(test::kFooterFormat, odd)}, {.engine = engine},
                                         {.format = &test::kFooterFormat}));
    for (std::size_t i = odd.size(); i-- > 0;)
      EXPECT_TRUE(payload_of(stream.next({})) == odd[i]) << engine->name;
  }
}

TEST_F(NewKinds, ALaterReaderGoesOnAtTheFormatsOwnPlace) {
  const auto files = indexed();
  for (const std::size_t sample : {2UL, 1UL, 0UL, 2UL})
    EXPECT_TRUE(payload_of(SampleStream(files).next({})) == written[sample]) << sample;
}

TEST_F(NewKinds, AFileWithoutItsFooterIsSkipped) {
  const auto files = in_memory(test::kFooterFormat, written[0]);
  EXPECT_FALSE(SampleStream(files).next({}));
  EXPECT_THAT(files->skipped->totals(), ElementsAre(FieldsAre("damaged", 1, "0")));
}

TEST_F(NewKinds, ASourceGivesItsOwnProof) {
  for (const Format* format : {&plain_files(), &tar_format(), &tfrecord_format()}) {
    const std::string file = test::file_of(*format, {written[1]});
    const auto files = in_memory(*format, file);
    ReadLedger ledger;
    EXPECT_TRUE(payload_of(ReadLedger::Reader(ledger, files).next({})) == written[1]) << format->name;
    const FetchRow row = ledger.row(0, *files);
    EXPECT_EQ(row.bytes, file.size());
    EXPECT_EQ(row.engine, "memcpy");
    EXPECT_EQ(row.cached_fraction, 1);
    EXPECT_EQ(row.kernel_bytes, -1);
  }
}

}  // namespace
}  // namespace stallmap::data

#include "io/data/read_ahead.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "support/errors.hpp"
#include "support/rank_files.hpp"
#include "support/waiting.hpp"

namespace stallmap::data {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

base::Workers::Body filling(const std::shared_ptr<ReadAhead>& files) {
  return [files](int /*index*/, const base::Workers::StopFlag& stop) { files->fill(stop); };
}

TEST(ReadAhead, DeliversAnEpochAndCountsWhatCannotBeASample) {
  const test::TempFolder folder;
  const auto own = test::rank_files(folder, {"a", "", "bb", "", "ccc"});
  std::filesystem::resize_file(folder / "3", kLargestSample + 1);
  const auto files = std::make_shared<ReadAhead>(own, 2);
  const base::Workers reader(1, filling(files));
  for (int epoch = 0; epoch < 2; ++epoch) {
    std::set<std::string> found;
    for (int file = 0; file < 3; ++file) {
      std::vector<FetchedSample> taken;
      files->take(1, taken, {});
      const FetchedSample& fetched = taken.at(0);
      found.insert(std::string(fetched.name) + "=" +
                   std::string(reinterpret_cast<const char*>(fetched.bytes.data()), fetched.bytes.size()));
    }
    EXPECT_THAT(found, ElementsAre("0=a", "2=bb", "4=ccc"));
  }
  EXPECT_THAT(own->skipped->totals(),
              ElementsAre(FieldsAre("empty", 1, "1"), FieldsAre("larger than 1 GiB", 1, "3")));
}

TEST(ReadAhead, ReadsNoFurtherThanItsCapacity) {
  const test::TempFolder folder;
  const auto files = std::make_shared<ReadAhead>(test::rank_files(folder, {"a", "b"}), 3);
  base::Workers readers(2, filling(files));
  std::vector<FetchedSample> taken;
  EXPECT_TRUE(files->take(1, taken, {}));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  readers.request_stop();
  ASSERT_TRUE(test::eventually([&] { return readers.finished(); }));
  EXPECT_LE(files->reads(0).files, 1 + 3 + 2) << "taken, queued, and one in each thread's hands";
}

TEST(ReadAhead, TakeGivesUpWhenStopped) {
  const test::TempFolder folder;
  std::stop_source stopped;
  stopped.request_stop();
  std::vector<FetchedSample> taken;
  EXPECT_FALSE(ReadAhead(test::rank_files(folder, {"a"}), 1).take(1, taken, {stopped.get_token()}));
}

TEST(ReadAhead, FilesThatHaveAllBecomeEmptyAreAnError) {
  const test::TempFolder folder;
  const base::Workers readers(2,
                              filling(std::make_shared<ReadAhead>(test::rank_files(folder, {"", "", ""}), 2)));
  EXPECT_THAT(test::measurement_error([&] { return test::eventually([&] { return readers.finished(); }); }),
              testing::AllOf(testing::HasSubstr(folder.path()), testing::HasSubstr("empty")));
}

TEST(RankFiles, OneSampleAmongManyEmptyFilesIsEnough) {
  const test::TempFolder folder;
  std::vector<std::string> contents(10);
  contents[4] = "a";
  const auto own = test::rank_files(folder, contents);
  SampleStream stream(own);
  int samples = 0;
  for (int turn = 0; turn < 1000; ++turn) samples += stream.next({}) ? 1 : 0;
  EXPECT_EQ(samples, 100);
}

}  // namespace
}  // namespace stallmap::data

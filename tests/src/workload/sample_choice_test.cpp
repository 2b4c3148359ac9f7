#include "workload/sample_choice.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "support/errors.hpp"
#include "support/footer_format.hpp"
#include "support/memory_source.hpp"
#include "support/ordinary_user.hpp"
#include "support/rank_files.hpp"

namespace stallmap::workload {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr const char* kJpegStart = "\xff\xd8\xff\xe0";

class SampleChoiceTest : public testing::Test {
 protected:
  void add(const std::string& name, const std::string& bytes = "data") {
    folder.write(name, bytes);
    listed.add(name);
  }
  Samples choose(const std::string& prep = "") {
    Request request;
    request.prep = prep;
    return choose_samples(data::open_source(folder.path()), listed, request, skipped);
  }
  std::string refusal(const std::string& prep = "") {
    return test::usage_error([&] { return choose(prep); });
  }
  static std::vector<std::string> names(const Samples& samples) {
    std::vector<std::string> found;
    for (std::size_t file = 0; file < samples.files->size(); ++file) found.emplace_back((*samples.files)[file]);
    return found;
  }
  test::TempFolder folder;
  data::FileList listed;
  record::SkipLog skipped;
};

TEST_F(SampleChoiceTest, AFewSmallFilesDoNotStandForManyThatAreTooLarge) {
  for (int file = 0; file < 20; ++file) {
    add(std::to_string(file) + ".bin");
    std::filesystem::resize_file(folder.path() + "/" + std::to_string(file) + ".bin", 2 * base::kGiB);
  }
  add("small.bin");
  EXPECT_THAT(refusal(), HasSubstr("--samples-per-file"));
  for (int file = 0; file < 30; ++file) add(std::to_string(file) + ".jpg", kJpegStart);
  EXPECT_THAT(refusal(), HasSubstr("--samples-per-file"));
}

TEST_F(SampleChoiceTest, ImagesAreToldFromTheirLabels) {
  add("a/1.JPEG", std::string(100, 'x'));
  add("a/2.png", std::string(300, 'x'));
  add("a/3.jpg", "");
  add("labels.txt");
  add("README");
  const Samples samples = choose();
  EXPECT_EQ(samples.prep, "image");
  EXPECT_THAT(names(samples), ElementsAre("a/1.JPEG", "a/2.png", "a/3.jpg"));
  EXPECT_EQ(samples.mean_size, 200) << "empty files do not count";
  EXPECT_THAT(skipped.totals(), ElementsAre(FieldsAre("labels or notes", 2, "README")));
}

TEST_F(SampleChoiceTest, AnUnknownSuffixIsJudgedByContent) {
  add("v1.0/photo", kJpegStart);
  add("index.bin");
  EXPECT_THAT(names(choose()), ElementsAre("v1.0/photo"));
}

TEST_F(SampleChoiceTest, ALogoDoesNotMakeASetOfImages) {
  add("0.tar", std::string(1000, 'x'));
  add("logo.png");
  add("notes.md");
  const Samples samples = choose();
  EXPECT_EQ(samples.prep, "none");
  EXPECT_THAT(names(samples), ElementsAre("0.tar"));
  EXPECT_THAT(skipped.totals(), ElementsAre(FieldsAre("labels or notes", 1, "notes.md"),
                                            FieldsAre("unlike the samples", 1, "logo.png")));
}

TEST_F(SampleChoiceTest, TheArchiveBesideItsImagesIsNoSample) {
  for (int file = 0; file < 20; ++file) add(std::to_string(file) + ".jpg", std::string(40, 'x'));
  add("all.tar", std::string(1000, 'x'));
  EXPECT_EQ(choose().files->size(), 20);
}

TEST_F(SampleChoiceTest, AStrayFileDoesNotStandInForASetOfTables) {
  for (int file = 0; file < 20; ++file) add(std::to_string(file) + ".csv");
  add("Makefile");
  EXPECT_THAT(refusal(), HasSubstr("--prep none"));
  EXPECT_EQ(choose("none").files->size(), 20);
}

TEST_F(SampleChoiceTest, TextAloneIsReadOnlyIfAskedFor) {
  add("1.txt");
  EXPECT_THAT(refusal(), HasSubstr("--prep none"));
  EXPECT_THAT(names(choose("none")), ElementsAre("1.txt"));
}

TEST_F(SampleChoiceTest, TheImageStageNeedsImages) {
  add("1.npy");
  EXPECT_THAT(refusal("image"), HasSubstr("holds no JPEG or PNG images"));
}

TEST_F(SampleChoiceTest, SaysWhyNoSampleCanBeUsed) {
  add("1.jpg", "");
  EXPECT_THAT(refusal(), HasSubstr("are empty"));
  std::filesystem::resize_file(folder / "1.jpg", 2 * base::kGiB);
  EXPECT_THAT(refusal(), HasSubstr("are over 1 GiB each"));
  std::filesystem::permissions(folder / "1.jpg", std::filesystem::perms::none);
  test::as_ordinary_user([&] { EXPECT_THAT(refusal(), HasSubstr("Permission denied")); });
}

TEST_F(SampleChoiceTest, AnySourceWillDo) {
  const std::string shard = test::file_of(data::tfrecord_format(), std::vector<std::string>(5, kJpegStart));
  const auto source = std::make_shared<test::MemorySource>(
      std::map<std::string, std::string, std::less<>>{{"0", shard}, {"1", shard}, {"README", "notes"}});
  const Samples samples = choose_samples(source, source->list({}, 0, skipped).files, {}, skipped);
  EXPECT_EQ(samples.arrangement.format, &data::tfrecord_format());
  EXPECT_EQ(samples.count(), 10);
  EXPECT_EQ(samples.prep, "image");
}

TEST_F(SampleChoiceTest, AFooterTellsTheFormatAndTheTrueCount) {
  // The size of the one that is read first would suggest two samples.
  std::vector<std::string> written(1000, std::string(2000, 'x'));
  written.back().resize(2 * base::kMiB);
  const auto source = std::make_shared<test::MemorySource>(
      std::map<std::string, std::string, std::less<>>{{"0", test::file_of(test::kFooterFormat, written)}});
  const std::array formats{&data::tar_format(), &test::kFooterFormat};
  Samples samples = choose_shards(source, formats, source->list({}, 0, skipped).files, {0}, Request{}).value();
  measure_shards(source, samples, std::chrono::seconds(30));
  EXPECT_EQ(samples.arrangement.format, &test::kFooterFormat);
  EXPECT_EQ(samples.count(), 1000);
}

}  // namespace
}  // namespace stallmap::workload

#include "io/data/sample_stream.hpp"

#include <gmock/gmock.h>

#include "base/noise.hpp"
#include "io/data/formats/streamed.hpp"
#include "support/rank_files.hpp"

namespace stallmap::data {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

std::vector<std::string> samples() {
  std::vector<std::string> all;
  for (const std::size_t size : {1UL, 511UL, 512UL, 4096UL, 70'000UL, 3UL, 5'000'000UL, 300'001UL, 9UL})
    base::Noise(size).fill(all.emplace_back(size, '\0'));
  return all;
}

std::string text_of(const Sample& sample) {
  return {reinterpret_cast<const char*>(sample.bytes.data()), sample.bytes.size()};
}

std::vector<std::string> read_file(const std::shared_ptr<RankFiles>& files) {
  SampleStream stream(files);
  std::vector<Sample> held;
  for (stream.open(0); stream.in_a_file();) {
    if (auto sample = stream.next({})) held.push_back(*sample);
  }
  std::vector<std::string> found(held.size());
  std::transform(held.begin(), held.end(), found.begin(), text_of);
  return found;
}

class Shards : public testing::TestWithParam<const Format*> {
 protected:
  std::shared_ptr<RankFiles> shard_with(const std::string& bytes, ReadMethod method = ReadMethod::automatic) {
    return test::rank_files(folder, {bytes}, {.method = method}, {.format = GetParam()});
  }
  test::TempFolder folder;
};
INSTANTIATE_TEST_SUITE_P(, Shards, testing::Values(&tar_format(), &tfrecord_format()),
                         [](const auto& test) { return std::string(test.param->name); });

TEST_P(Shards, GiveEverySampleWhole) {
  for (const ReadMethod method : {ReadMethod::automatic, ReadMethod::evict})
    EXPECT_TRUE(read_file(shard_with(test::file_of(*GetParam(), samples()), method)) == samples());
}

TEST_P(Shards, ALaterReaderGoesOnWhereTheLastStopped) {
  const auto files = shard_with(test::file_of(*GetParam(), samples()));
  for (const std::string& expected : samples())
    EXPECT_TRUE(text_of(SampleStream(files).next({}).value()) == expected) << expected.size();
}

TEST_P(Shards, KeepWhatPrecedesACutOrDamage) {
  const std::string whole = test::file_of(*GetParam(), samples());
  const auto cut = shard_with(whole.substr(0, 1'000'000));
  EXPECT_EQ(read_file(cut).size(), 6);
  EXPECT_THAT(cut->skipped->totals(), ElementsAre(FieldsAre("cut off", 1, "0")));
  const std::size_t first =
      (GetParam() == &tar_format() ? parse_tar : parse_tfrecord)(whole, whole.size()).size;
  const auto damaged = shard_with(whole.substr(0, first) + std::string(2000, 'x'));
  EXPECT_EQ(read_file(damaged).size(), 1);
  EXPECT_THAT(damaged->skipped->totals(), ElementsAre(FieldsAre("damaged", 1, "0")));
}

TEST(Tar, MembersOfOneNameAreOneSampleAndTheImageIsItsPayload) {
  const test::TempFolder folder;
  const std::string image = "\xff\xd8\xff!";
  const auto writer = tar_format().writer(1);
  const std::string tar = writer->add("a.b/1.json", "a long caption") +
                          writer->add("a.b/._1.jpg", "from a Mac") + writer->add("a.b/1.jpg", image) +
                          writer->add("a.b/2.cls", "7") + writer->add("a.b/2.seg.npy", "array");
  EXPECT_THAT(read_file(test::rank_files(folder, {tar}, {}, {.format = &tar_format()})),
              ElementsAre(image, "array"));
}

TEST(TfRecord, HasTensorFlowsChecksum) {
  const auto looks_like_tfrecord = [](std::string_view start) {
    return tfrecord_format().recognises({.name = "0", .start = std::string(start)});
  };
  // An empty record, as TensorFlow writes it.
  EXPECT_TRUE(looks_like_tfrecord(std::string("\0\0\0\0\0\0\0\0\x29\x03\x98\x07", 12)));
  EXPECT_FALSE(looks_like_tfrecord(std::string(12, '\0')));
}

TEST(PlainFiles, AreCutIntoEqualParts) {
  const test::TempFolder folder;
  EXPECT_THAT(read_file(test::rank_files(folder, {"aaabbbcccd"}, {}, {.samples_per_file = 3})),
              ElementsAre("aaa", "bbb", "ccc"));
}

}  // namespace

}  // namespace stallmap::data

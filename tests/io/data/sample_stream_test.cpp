#include "io/data/sample_stream.hpp"

#include <gmock/gmock.h>

#include "base/noise.hpp"
#include "support/shards.hpp"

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

std::string shard_of(Container container) {
  std::string file;
  for (const std::string& sample : samples())
    file += container == Container::tar ? tar_member(std::to_string(file.size()) + ".bin", sample)
                                        : tfrecord_example(sample);
  return file + (container == Container::tar ? tar_end() : "");
}

std::string text_of(const Sample& sample) {
  return {reinterpret_cast<const char*>(sample.bytes.data()), sample.bytes.size()};
}

std::vector<std::string> read_file(const std::shared_ptr<Shard>& shard) {
  SampleStream stream(shard);
  std::vector<Sample> held;
  for (stream.open(0); stream.in_a_file();) {
    if (auto sample = stream.next({})) held.push_back(*sample);
  }
  std::vector<std::string> found(held.size());
  std::transform(held.begin(), held.end(), found.begin(), text_of);
  return found;
}

class Shards : public testing::TestWithParam<Container> {
 protected:
  std::shared_ptr<Shard> shard_with(const std::string& bytes, ReadMethod method = ReadMethod::automatic) {
    return test::make_shard(folder, {bytes}, method, {GetParam()});
  }
  test::TempFolder folder;
};
INSTANTIATE_TEST_SUITE_P(, Shards, testing::Values(Container::tar, Container::tfrecord));

TEST_P(Shards, GiveEverySampleWhole) {
  for (const ReadMethod method : {ReadMethod::automatic, ReadMethod::evict})
    EXPECT_TRUE(read_file(shard_with(shard_of(GetParam()), method)) == samples());
}

TEST_P(Shards, ALaterReaderGoesOnWhereTheLastStopped) {
  const auto shard = shard_with(shard_of(GetParam()));
  for (const std::string& expected : samples())
    EXPECT_TRUE(text_of(SampleStream(shard).next({}).value()) == expected) << expected.size();
}

TEST_P(Shards, KeepWhatPrecedesACutOrDamage) {
  const std::string whole = shard_of(GetParam());
  const auto cut = shard_with(whole.substr(0, 1'000'000));
  EXPECT_EQ(read_file(cut).size(), 6);
  EXPECT_THAT(cut->skipped->totals(), ElementsAre(FieldsAre("cut off", 1, "0")));
  const std::size_t first =
      (GetParam() == Container::tar ? parse_tar : parse_tfrecord)(whole, whole.size()).size;
  const auto damaged = shard_with(whole.substr(0, first) + std::string(2000, 'x'));
  EXPECT_EQ(read_file(damaged).size(), 1);
  EXPECT_THAT(damaged->skipped->totals(), ElementsAre(FieldsAre("damaged", 1, "0")));
}

TEST(Tar, MembersOfOneNameAreOneSampleAndTheImageIsItsPayload) {
  const test::TempFolder folder;
  const std::string image = "\xff\xd8\xff!";
  const std::string tar = tar_member("a.b/1.json", "a long caption") + tar_member("a.b/._1.jpg", "from a Mac") +
                          tar_member("a.b/1.jpg", image) + tar_member("a.b/2.cls", "7") +
                          tar_member("a.b/2.seg.npy", "array");
  EXPECT_THAT(read_file(test::make_shard(folder, {tar}, ReadMethod::automatic, {Container::tar})),
              ElementsAre(image, "array"));
}

TEST(TfRecord, HasTensorFlowsChecksum) {
  // An empty record, as TensorFlow writes it.
  EXPECT_TRUE(looks_like_tfrecord(std::string("\0\0\0\0\0\0\0\0\x29\x03\x98\x07", 12)));
  EXPECT_FALSE(looks_like_tfrecord(std::string(12, '\0')));
}

TEST(PlainFiles, AreCutIntoEqualParts) {
  const test::TempFolder folder;
  EXPECT_THAT(read_file(test::make_shard(folder, {"aaabbbcccd"}, ReadMethod::automatic, {Container::files, 3})),
              ElementsAre("aaa", "bbb", "ccc"));
}

}  // namespace

}  // namespace stallmap::data

#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "support/errors.hpp"
#include "support/rank_files.hpp"

namespace stallmap::data {
namespace {

using testing::HasSubstr;

std::string noise(std::size_t size) {
  std::minstd_rand random(static_cast<unsigned>(size));
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

struct Whole {
  std::string bytes;
  ReadCost cost;
};

Whole read_whole(
    const ReadOptions& options, const std::filesystem::path& path, const base::Workers::StopFlag& stop = {},
    const std::function<void()>& once_open = [] {}) {
  const std::unique_ptr<Source> source = open_source(path.parent_path(), options);
  const std::unique_ptr<SourceReader> reader = source->reader();
  ReadCost cost;
  const std::unique_ptr<SourceFile> file = reader->open(path.filename().string(), cost, {});
  once_open();
  const base::AlignedBuffer buffer(file->size());
  const base::Bytes count = file->read(0, file->size(), buffer.data(), stop);
  return {.bytes = {reinterpret_cast<const char*>(buffer.data()), count}, .cost = cost};
}

TEST(PosixSource, EveryEngineReadsEveryByteAtAwkwardSizes) {
  const test::TempFolder folder;
  for (const std::size_t size : {0UL, 1UL, 511UL, 4096UL, 4097UL, 4 * base::kMiB, 4 * base::kMiB + 1}) {
    const std::string bytes = noise(size);
    const std::string path = folder.write("file", bytes);
    for (const EngineKind* engine : test::usable_engines()) {
      for (const ReadMethod method : {ReadMethod::automatic, ReadMethod::evict}) {
        const Whole data = read_whole({.method = method, .engine = engine}, path);
        EXPECT_EQ(data.cost.bytes, size);
        EXPECT_TRUE(data.bytes == bytes) << engine->name << " " << size;
        EXPECT_FALSE(data.cost.direct_bytes > 0 && method == ReadMethod::evict);
      }
    }
  }
}

TEST(PosixSource, ARefusalOfDirectIoFallsBackUnlessItWasAskedFor) {
  const std::string refuses = "/proc/self/stat";
  EXPECT_NO_THROW(read_whole({}, refuses));
  EXPECT_THAT(test::usage_error([&] { return read_whole({.method = ReadMethod::direct}, refuses); }),
              HasSubstr("refuses direct I/O; use --read-method evict"));
}

TEST(PosixSource, AnErrorNamesTheFile) {
  const test::TempFolder folder;
  EXPECT_EQ(test::measurement_error([&] { return read_whole({}, folder / "gone"); }),
            "cannot read " + folder / "gone" + ": No such file or directory");
}

TEST(PosixSource, StopsInsideALongFileAndDoesNotCountHoles) {
  const test::TempFolder folder;
  const std::string path = folder.write("sparse", "");
  std::filesystem::resize_file(path, 100 * base::kMiB);
  std::stop_source stopped;
  stopped.request_stop();
  for (const EngineKind* engine : test::usable_engines()) {
    const Whole data = read_whole({.engine = engine}, path, {stopped.get_token()});
    EXPECT_EQ(data.cost.bytes, 4 * base::kMiB / engine->read_depth);
    EXPECT_LT(data.cost.stored_bytes, data.cost.bytes / 4);
  }
}

TEST(PosixSource, AFileThatShrinksIsAnError) {
  const test::TempFolder folder;
  for (const EngineKind* engine : test::usable_engines()) {
    const std::string path = folder.write("file", noise(2'000'000));
    const auto shrink = [&] { std::filesystem::resize_file(path, 5000); };
    EXPECT_THAT(test::measurement_error([&] { return read_whole({.engine = engine}, path, {}, shrink); }),
                HasSubstr("file ended after 5000 of its 2000000 bytes"));
  }
}

TEST(PosixSource, AnswersQuestionsAboutAFileOrSaysWhyNot) {
  const test::TempFolder folder;
  folder.write("a/file", "0123456789");
  const std::unique_ptr<Source> source = open_source(folder.path());
  EXPECT_TRUE(source->has("a"));
  EXPECT_FALSE(source->has("b"));
  EXPECT_EQ(source->size("a/file").value, 10);
  EXPECT_EQ(source->peek("a/file", 7, 100).value, "789");
  EXPECT_EQ(source->size("gone").problem, "No such file or directory");
  EXPECT_EQ(source->peek("a", 0, 1).problem, "Is a directory");
}

TEST(BufferPool, ReusesOnlyWhatWasReturned) {
  const auto pool = std::make_shared<BufferPool>();
  auto first = pool->take(100'000);
  const std::byte* place = first->data();
  EXPECT_GE(first->size(), 100'000);
  const auto second = pool->take(100'000);
  EXPECT_NE(second->data(), place);
  first.reset();
  EXPECT_EQ(pool->take(90'000)->data(), place);
}

}  // namespace
}  // namespace stallmap::data

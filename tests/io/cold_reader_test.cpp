#include "io/cold_reader.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "support/errors.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::io {
namespace {

using testing::HasSubstr;

std::string noise(std::size_t size) {
  std::minstd_rand random(static_cast<unsigned>(size));
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST(ColdReader, ReadsEveryByteAtAwkwardSizes) {
  const test::TempFolder folder;
  for (const std::size_t size : {0UL, 1UL, 511UL, 4096UL, 4097UL, 4 * core::kMiB, 4 * core::kMiB + 1}) {
    const std::string bytes = noise(size);
    const std::string path = folder.write("file", bytes);
    for (const ReadMethod method : {ReadMethod::automatic, ReadMethod::evict}) {
      const FileData data = ColdReader(method).read(path, {});
      EXPECT_EQ(data.file_size, size);
      EXPECT_TRUE(std::ranges::equal(data.bytes(), std::as_bytes(std::span(bytes)))) << size;
      EXPECT_FALSE(data.direct && method == ReadMethod::evict);
    }
  }
}

TEST(ColdReader, ARefusalOfDirectIoFallsBackUnlessItWasAskedFor) {
  const std::string refuses = "/proc/self/stat";
  ColdReader automatic(ReadMethod::automatic);
  EXPECT_FALSE(automatic.read(refuses, {}).direct);
  EXPECT_THAT(test::usage_error([&] { return ColdReader(ReadMethod::direct).read(refuses, {}); }),
              HasSubstr("refuses direct I/O; use --read-method evict"));
}

TEST(ColdReader, AnErrorNamesTheFile) {
  const test::TempFolder folder;
  EXPECT_EQ(
      test::measurement_error([&] { return ColdReader(ReadMethod::automatic).read(folder / "gone", {}); }),
      "cannot read " + folder / "gone" + ": No such file or directory");
}

TEST(ColdReader, StopsInsideALongFileAndDoesNotCountHoles) {
  const test::TempFolder folder;
  const std::string path = folder.write("sparse", "");
  std::filesystem::resize_file(path, 100 * core::kMiB);
  std::stop_source stopped;
  stopped.request_stop();
  const FileData data = ColdReader(ReadMethod::automatic).read(path, {stopped.get_token()});
  EXPECT_EQ(data.file_size, 100 * core::kMiB);
  EXPECT_EQ(data.bytes_read, 4 * core::kMiB);
  EXPECT_LT(data.stored_bytes, core::kMiB);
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
}  // namespace stallmap::io

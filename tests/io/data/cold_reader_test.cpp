#include "io/data/cold_reader.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "support/errors.hpp"
#include "support/temp_folder.hpp"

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
  bool direct;
};

Whole read_whole(ReadMethod method, const std::string& path, const base::Workers::StopFlag& stop = {}) {
  ColdReader reader(method);
  ReadCost cost;
  ColdFile file(reader, path, cost);
  const base::AlignedBuffer buffer(file.size());
  const base::Bytes count = file.read(0, file.size(), buffer.data(), stop);
  return {{reinterpret_cast<const char*>(buffer.data()), count}, cost, reader.direct};
}

TEST(ColdReader, ReadsEveryByteAtAwkwardSizes) {
  const test::TempFolder folder;
  for (const std::size_t size : {0UL, 1UL, 511UL, 4096UL, 4097UL, 4 * base::kMiB, 4 * base::kMiB + 1}) {
    const std::string bytes = noise(size);
    const std::string path = folder.write("file", bytes);
    for (const ReadMethod method : {ReadMethod::automatic, ReadMethod::evict}) {
      const Whole data = read_whole(method, path);
      EXPECT_EQ(data.cost.bytes, size);
      EXPECT_TRUE(data.bytes == bytes) << size;
      EXPECT_FALSE(data.direct && method == ReadMethod::evict);
    }
  }
}

TEST(ColdReader, ARefusalOfDirectIoFallsBackUnlessItWasAskedFor) {
  const std::string refuses = "/proc/self/stat";
  EXPECT_FALSE(read_whole(ReadMethod::automatic, refuses).direct);
  EXPECT_THAT(test::usage_error([&] { return read_whole(ReadMethod::direct, refuses); }),
              HasSubstr("refuses direct I/O; use --read-method evict"));
}

TEST(ColdReader, AnErrorNamesTheFile) {
  const test::TempFolder folder;
  EXPECT_EQ(test::measurement_error([&] { return read_whole(ReadMethod::automatic, folder / "gone"); }),
            "cannot read " + folder / "gone" + ": No such file or directory");
}

TEST(ColdReader, StopsInsideALongFileAndDoesNotCountHoles) {
  const test::TempFolder folder;
  const std::string path = folder.write("sparse", "");
  std::filesystem::resize_file(path, 100 * base::kMiB);
  std::stop_source stopped;
  stopped.request_stop();
  const Whole data = read_whole(ReadMethod::automatic, path, {stopped.get_token()});
  EXPECT_EQ(data.cost.bytes, 4 * base::kMiB);
  EXPECT_LT(data.cost.stored_bytes, base::kMiB);
}

TEST(ColdReader, AFileThatShrinksIsAnError) {
  const test::TempFolder folder;
  ColdReader reader(ReadMethod::automatic);
  ReadCost cost;
  ColdFile file(reader, folder.write("file", noise(20'000)), cost);
  std::filesystem::resize_file(folder / "file", 5000);
  const base::AlignedBuffer buffer(file.size());
  EXPECT_THAT(test::measurement_error([&] { return file.read(0, file.size(), buffer.data(), {}); }),
              HasSubstr("file ended after 5000 of its 20000 bytes"));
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

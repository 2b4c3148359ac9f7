#include "io/data/cache_proof.hpp"

#include <gmock/gmock.h>

#include "io/data/read_ledger.hpp"
#include "support/rank_files.hpp"

namespace stallmap::data {
namespace {

using Kind = FileSystem::Kind;
using testing::IsNan;

TEST(CacheProof, TheKernelsCountDecidesWhereItIsTrusted) {
  EXPECT_EQ(cached_fraction({Kind::counted, false, 1000, 1000}), 0);
  EXPECT_EQ(cached_fraction({Kind::counted, false, 1000, 1200}), 0) << "read-ahead and metadata";
  EXPECT_EQ(cached_fraction({Kind::counted, false, 1000, 250}), 0.75);
  EXPECT_EQ(cached_fraction({Kind::counted, true, 1000, 0}), 1) << "direct I/O that quietly was not";
}

TEST(CacheProof, ElsewhereALowCountProvesNothing) {
  EXPECT_EQ(cached_fraction({Kind::other, false, 1000, 1000}), 0);
  EXPECT_THAT(cached_fraction({Kind::other, false, 1000, 0}), IsNan());
  EXPECT_THAT(cached_fraction({Kind::counted, false, 1000, std::nullopt}), IsNan());
}

TEST(CacheProof, DirectReadsAreColdUnlessTheFileSystemCaches) {
  EXPECT_EQ(cached_fraction({Kind::other, true, 1000, 0}), 0);
  EXPECT_THAT(cached_fraction({Kind::caching, true, 1000, 0}), IsNan());
  EXPECT_EQ(cached_fraction({Kind::memory, true, 1000, 1000}), 1);
}

TEST(CacheProof, AnAbsentPathIsOnAnUnknownFileSystem) {
  const test::TempFolder folder;
  EXPECT_EQ(file_system_of(folder / "absent").name, "unknown");
  EXPECT_NE(file_system_of(folder.path()).name, "unknown");
}

class RealCache : public testing::Test {
 protected:
  void SetUp() override {
    if (file_system.kind != Kind::counted || !kernel_read_bytes()) {
      GTEST_SKIP() << "the kernel does not count reads on " << file_system.name;
    }
  }
  /// Reads one file, which starts in the page cache, ten times.
  FetchRow read_often(ReadMethod method, const EngineKind* engine = &posix_engine()) {
    const auto files =
        test::rank_files(folder, {std::string(300'000, 'x')}, {.method = method, .engine = engine});
    ReadLedger ledger;
    {
      ReadLedger::Reader reader(ledger, files);
      for (int epoch = 0; epoch < 10; ++epoch) reader.next({});
    }
    return ledger.row(0, *files);
  }

  test::TempFolder folder;
  FileSystem file_system = file_system_of(folder.path());
};

TEST_F(RealCache, DirectReadsPassIt) {
  const FetchRow row = read_often(ReadMethod::direct);
  EXPECT_EQ(row.method, "direct");
  EXPECT_EQ(row.bytes, 3'000'000);
  EXPECT_GE(row.kernel_bytes, row.bytes);
  EXPECT_EQ(row.cached_fraction, 0);
}

TEST_F(RealCache, EvictionWorksAsTheDataWrapsRound) {
  const FetchRow row = read_often(ReadMethod::evict);
  EXPECT_EQ(row.method, "evict");
  EXPECT_LT(row.cached_fraction, 0.3);
}

TEST_F(RealCache, EveryEngineTellsColdReadsFromWarm) {
  for (const EngineKind* engine : test::usable_engines()) {
    const FetchRow row = read_often(ReadMethod::direct, engine);
    EXPECT_EQ(row.engine, engine->name);
    EXPECT_GE(row.kernel_bytes, 3'000'000);
    EXPECT_LT(read_often(ReadMethod::evict, engine).cached_fraction, 0.3) << engine->name;
    EXPECT_GT(read_often(ReadMethod::cached, engine).cached_fraction, 0.7) << engine->name;
  }
}

TEST_F(RealCache, WarmReadsAreCaught) {
  const FetchRow row = read_often(ReadMethod::cached);
  EXPECT_GT(row.cached_fraction, 0.7);
}

}  // namespace
}  // namespace stallmap::data

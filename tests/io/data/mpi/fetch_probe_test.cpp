#include <gmock/gmock.h>

#include "io/data/fetch_probe.hpp"
#include "support/mpi_world.hpp"
#include "support/rank_files.hpp"

namespace stallmap::data {
namespace {

FetchRow measure(std::optional<base::SamplesPerSecond> pace) {
  const test::TempFolder folder;
  const std::string sample(10'000, 'x');
  return measure_fetch(test::job_world(), std::chrono::milliseconds(400),
                       test::rank_files(folder, {sample, "", sample}), 2, pace);
}

TEST(FetchProbe, CountsOnlySamples) {
  const FetchRow row = measure(std::nullopt);
  EXPECT_EQ(row.rank, test::job_world().rank());
  EXPECT_EQ(row.threads, 2);
  EXPECT_GT(row.files, 0);
  EXPECT_EQ(row.bytes, row.files * 10'000);
  EXPECT_EQ(row.file_bytes, row.bytes);
  EXPECT_GT(row.seconds, 0.1);
  EXPECT_EQ(row.paced_seconds, 0);
}

TEST(FetchProbe, KeepsToItsPace) {
  const FetchRow row = measure(10);
  EXPECT_GT(row.files, 0);
  EXPECT_LE(static_cast<double>(row.files), 10 * row.seconds + 2);
  EXPECT_GT(row.paced_seconds, 0);
}

}  // namespace
}  // namespace stallmap::data

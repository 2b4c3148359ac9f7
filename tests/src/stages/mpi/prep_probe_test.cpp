#include <gmock/gmock.h>

#include "stages/prep_probe.hpp"
#include "stages/synthetic_sample.hpp"
#include "support/mpi_world.hpp"
#include "support/prep_setups.hpp"

namespace stallmap::stages {
namespace {

TEST(PrepProbe, CountsUsableSamplesAndLogsTheRest) {
  const std::string photo = synthetic_photo(0);
  const auto setup = test::make_prep_setup("image", 2, 4, {photo.substr(0, 5000), photo});
  const PrepRow row = measure_prep(test::job_world(), std::chrono::milliseconds(200), setup);
  EXPECT_EQ(row.rank, test::job_world().rank());
  EXPECT_GE(row.samples, 2);
  EXPECT_EQ(row.bytes, row.samples * std::ssize(photo));
  EXPECT_GT(row.cpu_seconds, 0);
  EXPECT_LE(row.cpu_seconds, 2 * row.seconds + 0.05);
  EXPECT_THAT(setup->skipped->totals(), testing::ElementsAre(testing::FieldsAre("cut off", 1, "0")));
}

TEST(PrepProbe, GivesARateEvenWithNoTime) {
  const auto setup = test::make_prep_setup("image", 3, 3, {"text", "text", synthetic_photo(0)});
  const PrepRow row = measure_prep(test::job_world(), base::Seconds(0), setup);
  EXPECT_GE(row.samples, 3);
  EXPECT_GT(row.seconds, 0);
}

}  // namespace
}  // namespace stallmap::stages

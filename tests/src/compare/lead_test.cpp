#include <gmock/gmock.h>

#include "compare/judge.hpp"
#include "compare/rows.hpp"

namespace stallmap::compare {
namespace {

using record::Resource;
using testing::HasSubstr;
using testing::Not;

Comparable watched(double rate, const char* workers, Resource limiter, const char* cost = "free") {
  record::Diagnosis diagnosis;
  diagnosis.time_share.emplace();
  diagnosis.verdict = {.limit = {.limiter = limiter, .hosts = {}}, .also = {}, .text = "Its verdict."};
  if (limiter != Resource::gpu) diagnosis.remedies = {{.cost = cost, .text = "Its remedy."}};
  record::Figures figures;
  figures.list = {
      {.gauge = "", .description = "", .value = rate, .compared = {.kind = "training", .name = "train.py"}}};
  figures.settings = {{"num_workers", workers}};
  record::RunRecord record;
  record.command = "watch";
  return comparable_of(record, diagnosis, figures);
}

record::Diagnosis compared(const Comparable& old, const Comparable& now) {
  record::RunRecord record;
  old.store(record, kBaselineProbe);
  now.store(record, kCurrentProbe);
  return diagnose_compare(record);
}

TEST(CompareLead, AFallGivesBothRatesTheChangeAndTheNewAdvice) {
  const record::Diagnosis diagnosis =
      compared(watched(200, "3", Resource::gpu), watched(100, "1", Resource::loader));
  EXPECT_THAT(diagnosis.headline, HasSubstr("from 200 to 100 samples/s"));
  EXPECT_EQ(diagnosis.next_step, "Its remedy.");
  EXPECT_EQ(diagnosis.detail, "num_workers changed from 3 to 1. In the new run: Its verdict.");
  EXPECT_EQ(diagnosis.findings.size(), 2);
}

TEST(CompareLead, AJobThatWasFasterOnTheSameHardwareNeedsNoPurchase) {
  const Comparable old = watched(200, "3", Resource::gpu);
  EXPECT_THAT(compared(old, watched(100, "3", Resource::cpu, "buy")).next_step, HasSubstr("Before you buy"));
  EXPECT_THAT(compared(old, watched(100, "3", Resource::gpu)).next_step, HasSubstr("its compute takes longer"));
}

TEST(CompareLead, ARiseSaysWhetherTheStallIsGone) {
  const Comparable old = watched(100, "1", Resource::loader);
  const record::Diagnosis cured = compared(old, watched(200, "3", Resource::gpu));
  EXPECT_THAT(cured.headline, HasSubstr("The stall is gone."));
  EXPECT_THAT(cured.detail, HasSubstr("num_workers changed from 1 to 3."));
  EXPECT_EQ(cured.next_step, "Keep what you changed.");
  const record::Diagnosis eased = compared(old, watched(150, "2", Resource::loader));
  EXPECT_THAT(eased.headline, Not(HasSubstr("gone")));
  EXPECT_THAT(eased.next_step, HasSubstr("Its remedy."));
}

}  // namespace
}  // namespace stallmap::compare

#include <gmock/gmock.h>

#include "attribution/attribution.hpp"
#include "support/synthetic_steps.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;
using test::SyntheticSteps;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Rank = SyntheticSteps::Rank;

class StepsAlone : public testing::Test {
 protected:
  void judge() { judge(stored_timeline(job.record()).value()); }
  void judge(Timeline timeline) {
    found = {};
    attribute({.timeline = std::move(timeline)}, found);
    verdict = found.verdict.value_or(record::Verdict{});
    share = found.time_share.value_or(record::TimeShare{});
  }
  [[nodiscard]] const record::WhatIf& doubled(Resource resource) const {
    return found.what_if.at(static_cast<std::size_t>(resource));
  }
  /// Plays the job as it now is, and expects the rate that was predicted for that.
  void expect_predicted(Resource resource) const {
    const double rate = static_cast<double>(job.ranks.size()) * SyntheticSteps::kBatch / job.step_seconds();
    EXPECT_NEAR(doubled(resource).samples_per_s / rate, 1, 0.01);
    EXPECT_LE(doubled(resource).low, rate);
    EXPECT_GE(doubled(resource).high, rate);
  }
  [[nodiscard]] std::vector<std::string> blamed() const {
    std::vector<std::string> all;
    all.reserve(found.blame.size());
    for (const record::Blame& row : found.blame) all.push_back(name_of(row.cause) + " on " + row.host);
    return all;
  }
  [[nodiscard]] double unseen() const {
    const auto finding = std::ranges::find(found.findings, "unseen_time", &record::Finding::kind);
    return finding == found.findings.end() ? 0 : finding->figures.at("step_fraction");
  }

  SyntheticSteps job;
  record::Diagnosis found;
  record::Verdict verdict;
  record::TimeShare share;
};

TEST_F(StepsAlone, AHealthyJobBlamesNobody) {
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::gpu);
  EXPECT_THAT(verdict.limit.hosts, IsEmpty());
  EXPECT_THAT(blamed(), IsEmpty());
  EXPECT_THAT(found.findings, IsEmpty());
  EXPECT_NEAR(share.busy, 10 / 10.1, 1e-9);
  EXPECT_NEAR(found.end_to_end, 40 / 0.0101, 1e-6);
  EXPECT_EQ(record::number_of(found.thresholds, "healthy_busy"), 0.9);
}

TEST_F(StepsAlone, ASlowReaderIsNamedAndItsVictimsWaitIsNotTheNetworks) {
  job.ranks[2].fetch = 0.040;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::storage);
  EXPECT_THAT(verdict.limit.hosts, ElementsAre("n2"));
  EXPECT_THAT(blamed(), ElementsAre("storage on n2"));
  EXPECT_NEAR(share.stall[Resource::storage], 0.7475, 0.005);
  EXPECT_NEAR(share.stall[Resource::network], 0.0025, 1e-4);
  EXPECT_EQ(found.remedies.at(0).cost, "repair");
  job.ranks[2].fetch = 0.020;
  expect_predicted(Resource::storage);
}

TEST_F(StepsAlone, SlowPrepEverywhereNamesNoHostAndNoPropertyThatWasNotTried) {
  job.set_all(&Rank::prep, 0.030);
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::cpu);
  EXPECT_THAT(verdict.limit.hosts, IsEmpty());
  EXPECT_EQ(verdict.property, "");
  EXPECT_EQ(share.stall[Resource::storage], 0);
  job.set_all(&Rank::prep, 0.015);
  expect_predicted(Resource::cpu);
}

TEST_F(StepsAlone, TheLeastWaitIsTheNetworks) {
  job.reduce = 0.010;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::network);
  EXPECT_THAT(verdict.limit.hosts, IsEmpty());
  EXPECT_NEAR(share.stall[Resource::network], 0.5, 1e-9);
  job.reduce = 0.005;
  expect_predicted(Resource::network);
}

TEST_F(StepsAlone, WhatOverlapMayHaveHiddenWidensTheRanges) {
  job.reduce = 0.010;
  Timeline timeline = stored_timeline(job.record()).value();
  timeline.overlap = true;
  judge(timeline);
  EXPECT_NEAR(doubled(Resource::network).high, 40 / 0.010, 1);
  EXPECT_LT(doubled(Resource::gpu).low, 40 / (0.020 - 0.010 / 6));
}

TEST_F(StepsAlone, AWaitForALoaderThatWasNotRecordedHasNoCause) {
  job.ranks[2].fetch = 0.040;
  job.records_loader = false;
  judge();
  EXPECT_EQ(verdict.limit.limiter, std::nullopt);
  EXPECT_THAT(verdict.text, HasSubstr("no recorded cause"));
  EXPECT_EQ(share.stall[Resource::storage] + share.stall[Resource::cpu], 0);
  EXPECT_NEAR(unseen(), 0.7475, 0.005);
  EXPECT_THAT(blamed(), IsEmpty());
  EXPECT_THAT(found.what_if, IsEmpty());
}

TEST_F(StepsAlone, APauseThatNothingRecordsIsChargedToNothing) {
  job.ranks[1].pause = 0.010;
  judge();
  EXPECT_EQ(verdict.limit.limiter, std::nullopt);
  EXPECT_NEAR(unseen(), 10 / 20.1, 1e-6);
  EXPECT_THAT(blamed(), IsEmpty());

  job.reduce = 0.030;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::network);
  EXPECT_THAT(verdict.also, IsEmpty());
  EXPECT_NEAR(unseen(), 0.2, 1e-6);
  job.reduce = 0.015;
  expect_predicted(Resource::network);
}

TEST_F(StepsAlone, PausesForCheckpointsAreStorages) {
  Timeline timeline = stored_timeline(job.record()).value();
  timeline.checkpoints.per_step = 0.010;
  judge(timeline);
  EXPECT_EQ(verdict.limit.limiter, Resource::storage);
  EXPECT_EQ(verdict.property, "checkpoint");
  EXPECT_NEAR(share.stall[Resource::storage], 10 / 20.1, 1e-9);
  EXPECT_NEAR(doubled(Resource::storage).samples_per_s, 40 / 0.0151, 1);
}

TEST_F(StepsAlone, AStallTooSmallToBuyForIsNotSaidToHideAnother) {
  Timeline timeline = stored_timeline(job.record()).value();
  timeline.checkpoints.per_step = 0.00103;
  judge(timeline);
  EXPECT_EQ(verdict.limit.limiter, Resource::storage);
  EXPECT_EQ(found.remedies.back().text, "Buy nothing for this stall: twice the speed would gain little.");
}

TEST_F(StepsAlone, UnevenWorkIsNoHostsFault) {
  job.uneven = 0.010;
  judge();
  EXPECT_EQ(verdict.limit.limiter, std::nullopt);
  EXPECT_THAT(verdict.text, HasSubstr("no GPU is steadily slower"));
  EXPECT_THAT(found.findings, IsEmpty());
}

}  // namespace
}  // namespace stallmap::attribution

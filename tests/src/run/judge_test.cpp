#include <gmock/gmock.h>

#include "attribution/attribution.hpp"
#include "record/skip_log.hpp"
#include "run/judge.hpp"
#include "run/judge/loop_evidence.hpp"
#include "run/rows.hpp"
#include "run/run.hpp"
#include "support/judging.hpp"
#include "support/synthetic_run.hpp"

namespace stallmap::run {
namespace {

using record::Resource;
using test::NodeCosts;
using test::SyntheticRun;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class RunDiagnosis : public testing::Test {
 protected:
  void judge() {
    found = test::diagnose(run::feature(), run.record());
    verdict = found.verdict.value_or(record::Verdict{});
    share = found.time_share.value_or(record::TimeShare{});
    double total = share.busy;
    for (const double stall : share.stall.values) {
      EXPECT_GE(stall, 0);
      total += stall;
    }
    EXPECT_NEAR(total, 1, 1e-12);
  }
  /// The step time that the what-if predicts, in ms.
  [[nodiscard]] double doubled(Resource resource) const {
    const record::WhatIf& row = found.what_if.at(static_cast<std::size_t>(resource));
    EXPECT_LE(row.low, row.samples_per_s);
    EXPECT_GE(row.high, row.samples_per_s);
    return 1000 * static_cast<double>(run.nodes.size()) * SyntheticRun::kBatch / row.samples_per_s;
  }
  [[nodiscard]] std::vector<std::string> hosts_of(const std::string& kind) const {
    for (const record::Finding& finding : found.findings) {
      if (finding.kind == kind) return finding.hosts;
    }
    return {"no such finding"};
  }

  SyntheticRun run;
  record::Diagnosis found;
  record::Verdict verdict;
  record::TimeShare share;
};

TEST_F(RunDiagnosis, HealthyJobIsCalledSoAndBlamesNobody) {
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::gpu);
  EXPECT_THAT(verdict.limit.hosts, IsEmpty());
  EXPECT_THAT(found.blame, IsEmpty());
  EXPECT_THAT(verdict.text,
              HasSubstr("This job is healthy on emulated GPUs: it computes for 99% of each step"));
  EXPECT_NEAR(share.busy, 10 / 10.1, 1e-9);
  EXPECT_NEAR(found.alone[Resource::storage].samples_per_s, 40'000, 1e-6);
  EXPECT_NEAR(found.alone[Resource::cpu].samples_per_s, 20'000, 1e-6);
  EXPECT_NEAR(found.alone[Resource::gpu].samples_per_s, 4'000, 1e-6);
  EXPECT_NEAR(found.alone[Resource::network].samples_per_s, 400'000, 1e-6);
  EXPECT_NEAR(doubled(Resource::gpu), 5.1, 0.01);
}

TEST_F(RunDiagnosis, TheImitationOfAWatchedJobSaysFirstWhoseFaultTheStallIs) {
  run.nodes[2].fetch = 0.030;
  judge();
  const auto imitated = [&](const char* limiter, double of_rate, const char* assumed = "") {
    record::RunRecord record = run.record();
    record.settings.insert({{"watched_file", "w.h5"},
                            {"watched_nodes", "n[0-3]"},
                            {"watched_ranks", 4.0},
                            {"watched_limiter", limiter},
                            {"watched_hosts", "n2"},
                            {"watched_samples_per_s", of_rate * found.end_to_end},
                            {"workload_assumed", assumed}});
    const record::Diagnosis diagnosis = test::diagnose(run::feature(), record);
    return diagnosis.verdict.value().text + "\n" + diagnosis.table("watched").text_at("text", 0);
  };
  EXPECT_THAT(imitated("storage", 1), testing::StartsWith("Hardware is at fault. Storage on n2"));
  EXPECT_THAT(imitated("host", 1), testing::AllOf(testing::StartsWith("The job is at fault"),
                                                  HasSubstr("limited by the training process")));
  EXPECT_THAT(imitated("storage", 1.5), HasSubstr("in the same place, but at another rate"));
  EXPECT_THAT(imitated("storage", 1, "--data: a scratch folder"),
              testing::AllOf(testing::StartsWith("Storage on n2"), HasSubstr("folder was not seen")));
}

TEST_F(RunDiagnosis, OneSlowReaderIsNamedAndItsVictimsAreNot) {
  run.nodes[2].fetch = 0.030;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::storage);
  EXPECT_THAT(verdict.limit.hosts, ElementsAre("n2"));
  EXPECT_THAT(hosts_of("slow_storage"), ElementsAre("n2"));
  EXPECT_LT(share.stall[Resource::network], 0.01);
  EXPECT_NEAR(doubled(Resource::storage), 15, 0.05);
  EXPECT_NEAR(doubled(Resource::network), 30, 0.05);
  ASSERT_EQ(found.blame.size(), 1U);
  EXPECT_EQ(found.blame[0].host, "n2");
  EXPECT_EQ(found.blame[0].cause, Resource::storage);
  EXPECT_NEAR(found.blame[0].seconds_per_step, 0.0199, 1e-6);
  EXPECT_EQ(verdict.text,
            "Storage on n2 limits this job to 1,330 samples/s: 67% of each step is lost to stalls.");
  EXPECT_THAT(found.next_step, testing::StartsWith("Have the storage of n2 checked"));
  EXPECT_EQ(verdict.detail,
            "Twice the read rate would give 2,670 samples/s (+100%), and storage would still be the limit.");
}

TEST_F(RunDiagnosis, FindingsCarryTheirPartRanksAndFigures) {
  run.nodes[2].fetch = 0.040;
  run.nodes[1].compute = 0.0125;
  judge();
  const record::Finding& gpu = found.findings.at(0);
  EXPECT_EQ(gpu.part, record::Part::gpu);
  EXPECT_THAT(gpu.ranks, ElementsAre(1));
  EXPECT_NEAR(gpu.figures.at("of_typical_ratio"), 0.8, 1e-9);
  const record::Finding& reads = found.findings.at(1);
  EXPECT_EQ(reads.part, record::Part::storage);
  EXPECT_EQ(reads.scope, record::Scope::host);
  EXPECT_THAT(reads.ranks, ElementsAre(2));
  EXPECT_NEAR(reads.figures.at("of_typical_ratio"), 0.025, 1e-9);
}

TEST_F(RunDiagnosis, TheStepsAloneNameWhatTheLadderDoes) {
  for (const auto cost : {&NodeCosts::fetch, &NodeCosts::prep, &NodeCosts::fetch_cpu, &NodeCosts::compute,
                          &NodeCosts::copy_wait}) {
    for (const bool everywhere : {false, true}) {
      run = {};
      run.nodes[2].*cost = 0.030;
      if (everywhere) run.set_all(cost, 0.030);
      judge();
      SCOPED_TRACE(verdict.text);
      record::Diagnosis alone;
      attribution::attribute({.timeline = evidence_of(run.record()).value().timeline}, alone);
      const record::Limit limit = alone.verdict.value_or(record::Verdict{}).limit;
      EXPECT_EQ(limit.limiter, verdict.limit.limiter);
      EXPECT_EQ(limit.hosts, verdict.limit.hosts);
    }
  }
}

TEST_F(RunDiagnosis, OfTwoNodesTheSlowerIsNamed) {
  run.nodes.resize(2);
  run.nodes[0].prep = 0.020;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::cpu);
  EXPECT_THAT(verdict.limit.hosts, ElementsAre("n0"));
}

TEST_F(RunDiagnosis, TheLargestShareNeedNotBeTheLimiter) {
  run.reduce = 0.008;
  run.set_all(&NodeCosts::fetch, 0.020);
  judge();
  EXPECT_NEAR(share.stall[Resource::network], 0.4, 1e-9);
  EXPECT_NEAR(share.stall[Resource::storage], 0.1, 1e-9);
  EXPECT_EQ(verdict.limit.limiter, Resource::storage);
  EXPECT_THAT(verdict.limit.hosts, IsEmpty());
  EXPECT_NEAR(doubled(Resource::network), 20, 0.05);
  EXPECT_NEAR(doubled(Resource::storage), 18, 0.05);
  EXPECT_EQ(found.what_if[0].next_limiter, Resource::network);
}

TEST_F(RunDiagnosis, ThinNetwork) {
  run.reduce = 0.030;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::network);
  EXPECT_THAT(verdict.also, IsEmpty());
  EXPECT_THAT(found.remedies.at(0).text, HasSubstr("Rule out one bad link"));
  EXPECT_NEAR(doubled(Resource::network), 25, 0.05);
}

TEST_F(RunDiagnosis, MoreNodesAreAskedForOnlyWhereThereAreTooFewToTestTheLinks) {
  run.reduce = 0.030;
  run.nodes.resize(3);
  judge();
  EXPECT_THAT(found.remedies.at(0).text, HasSubstr("buying: give a longer --time"));
  run.nodes.resize(2);
  judge();
  EXPECT_THAT(found.remedies.at(0).text, HasSubstr("buying: run on three nodes"));
}

TEST_F(RunDiagnosis, NothingIsBoughtForAStallThatHidesAnother) {
  run.set_all(&NodeCosts::fetch, 0.020);
  run.reduce = 0.0095;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::storage);
  EXPECT_THAT(found.remedies.at(0).text, HasSubstr("another would take its place"));
}

TEST_F(RunDiagnosis, CpuThatReadsCostIsNotBlamedOnStorage) {
  run.nodes[1].prep = 0.020;
  run.nodes[1].fetch_cpu = 0.025;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::cpu);
  EXPECT_THAT(verdict.limit.hosts, ElementsAre("n1"));
  EXPECT_EQ(share.stall[Resource::storage], 0);
  EXPECT_TRUE(found.alone[Resource::storage].at_least);
  EXPECT_THAT(hosts_of("slow_storage"), ElementsAre("no such finding"));
  EXPECT_NEAR(doubled(Resource::cpu), 22.5, 0.05);
}

TEST_F(RunDiagnosis, SlowGpuIsNotTakenForTheNetwork) {
  run.nodes[3].compute = 0.015;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::gpu);
  EXPECT_THAT(verdict.limit.hosts, ElementsAre("n3"));
  EXPECT_NEAR(share.stall[Resource::gpu], 5 / 15.1, 1e-9);
  EXPECT_NEAR(share.stall[Resource::network], 0.1 / 15.1, 1e-9);
}

TEST_F(RunDiagnosis, SlightlySlowGpuIsAFindingInAHealthyJob) {
  run.nodes[3].compute = 0.0107;
  judge();
  EXPECT_THAT(verdict.limit.hosts, IsEmpty());
  EXPECT_THAT(hosts_of("slow_gpu"), ElementsAre("n3"));
}

TEST_F(RunDiagnosis, ExposedCopiesNeverGetTheHealthyAnswer) {
  run.set_all(&NodeCosts::copy_wait, 0.005);
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::gpu);
  EXPECT_THAT(verdict.limit.hosts, ElementsAre("n0", "n1", "n2", "n3"));
  EXPECT_THAT(found.remedies.at(0).text, HasSubstr("copies"));
}

TEST_F(RunDiagnosis, AStageThatTakesNoTimeBlamesNobody) {
  run.set_all(&NodeCosts::prep, 0.00001);
  run.nodes[1].prep = 0.00003;
  judge();
  EXPECT_THAT(hosts_of("slow_cpu"), ElementsAre("no such finding"));
  EXPECT_LE(found.what_if.at(0).high, 4000.001);
}

TEST_F(RunDiagnosis, TwoThatBindTogetherAreBothNamed) {
  run.nodes[0].fetch = 0.030;
  run.nodes[1].prep = 0.029;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::storage);
  ASSERT_EQ(verdict.also.size(), 1U);
  EXPECT_EQ(verdict.also[0].limiter, Resource::cpu);
  EXPECT_THAT(verdict.also[0].hosts, ElementsAre("n1"));
  EXPECT_THAT(verdict.text, HasSubstr("together with CPU prep on n1"));
  EXPECT_THAT(found.remedies.at(1).text, HasSubstr("CPUs of n1"));
}

TEST_F(RunDiagnosis, AHostThatWasGivenTooFewCpusIsNotSentForRepair) {
  const auto told = [&](double cpu_share) {
    run.nodes[1].cpu_share = cpu_share;
    judge();
    EXPECT_THAT(verdict.limit.hosts, ElementsAre("n1"));
    return found.next_step + std::ranges::find(found.findings, "slow_cpu", &record::Finding::kind)->text;
  };
  run.cpus = 8;
  run.nodes[1].prep = 0.030;
  EXPECT_THAT(told(0.125), testing::AllOf(testing::StartsWith("Give the job as many CPUs on n1"),
                                          HasSubstr("1 for a rank, against 8 on the median node")));
  // Three CPUs would keep up, so having four does not explain it.
  for (const double enough : {0.5, 1.0}) {
    EXPECT_THAT(told(enough), testing::AllOf(testing::StartsWith("Have the CPUs of n1 checked"),
                                             HasSubstr("Other jobs' load could explain it.")));
  }
}

TEST_F(RunDiagnosis, RankThatDrewLargeFilesIsNotSlow) {
  run.set_all(&NodeCosts::fetch, 0.020);
  run.nodes[1].file_size = 3;
  judge();
  EXPECT_THAT(verdict.limit.hosts, IsEmpty());
  EXPECT_EQ(found.alone[Resource::storage].slowest_host, "");
}

TEST_F(RunDiagnosis, DataThatFitsInMemoryStallsOnlyTheFirstEpoch) {
  run.set_all(&NodeCosts::fetch, 0.040);
  run.set_all(&NodeCosts::prep, 0.020);
  judge();
  EXPECT_FALSE(found.steady_state);
  run.files = 100'000;
  judge();
  const record::SteadyState later = found.steady_state.value_or(record::SteadyState{});
  EXPECT_EQ(later.limit.limiter, Resource::cpu);
  EXPECT_NEAR(later.samples_per_s, 2000, 5);
  EXPECT_THAT(verdict.text, HasSubstr("ends with the first epoch; then CPU prep limits it to 2,000"));
}

TEST_F(RunDiagnosis, LaterEpochsDoNotPayTheCpuOfColdReads) {
  run.set_all(&NodeCosts::fetch, 0.040);
  run.set_all(&NodeCosts::fetch_cpu, 0.020);
  run.files = 1000;
  judge();
  EXPECT_EQ(found.steady_state.value_or(record::SteadyState{}).limit.limiter, Resource::gpu);
}

TEST_F(RunDiagnosis, StallThatOnlyTheLadderShowsIsStillStorages) {
  run.set_all(&NodeCosts::fetch, 0.020);
  run.recorded_fetch = 0.4;
  judge();
  EXPECT_EQ(verdict.limit.limiter, Resource::storage);
  EXPECT_NEAR(doubled(Resource::storage), 10.1, 0.05);
  run.recorded_fetch = 0.01;
  judge();
  EXPECT_THAT(verdict.text, HasSubstr("unexplained"));
}

TEST_F(RunDiagnosis, IdleCpusCallForThreadsAndNotForMoreCpus) {
  run.set_all(&NodeCosts::prep, 0.020);
  run.cpus = 4;
  judge();
  EXPECT_THAT(verdict.detail, HasSubstr("Twice the prep threads"));
}

TEST_F(RunDiagnosis, BindingIsCuredByAFlag) {
  run.set_all(&NodeCosts::prep, 0.020);
  run.cores = 32;
  judge();
  EXPECT_THAT(hosts_of("cpu_binding"), ElementsAre("n0", "n1", "n2", "n3"));
  EXPECT_THAT(verdict.detail, HasSubstr("launcher flag"));
}

TEST_F(RunDiagnosis, AHealthyJobNeedsNothingBought) {
  judge();
  ASSERT_EQ(found.remedies.size(), 1U);
  EXPECT_THAT(found.remedies[0].text, HasSubstr("Buy nothing"));
}

TEST_F(RunDiagnosis, ATrialTellsLatencyFromBandwidthAndTheFreeCureComesFirst) {
  run.set_all(&NodeCosts::fetch, 0.030);
  const auto with_trial = [&](double seconds) {
    record::RunRecord record = run.record();
    SyntheticRun trial;
    trial.set_all(&NodeCosts::fetch, seconds);
    record.probes.push_back(trial.record().probe("fetch"));
    record.probes.back().name = "more_readers";
    found = test::diagnose(run::feature(), record);
    return found.verdict.value_or(verdict).property;
  };
  EXPECT_EQ(with_trial(0.029), "bandwidth");
  EXPECT_EQ(found.remedies.at(0).cost, "buy");
  EXPECT_EQ(with_trial(0.015), "latency");
  EXPECT_EQ(found.remedies.at(0).cost, "free");
  EXPECT_NEAR(found.remedies[0].samples_per_s, 40 / 0.015, 10);
}

TEST(MoreWorkers, PromiseNothingWhereMoreReadersGainedOnlyNoise) {
  EXPECT_EQ(run::bandwidth_bound(4, 1.1), 1);
  EXPECT_DOUBLE_EQ(run::bandwidth_bound(4, 2), 1.0 / 3);
  EXPECT_EQ(run::bandwidth_bound(4, 4), 0);
}

TEST_F(RunDiagnosis, PrepThatCostsMoreAmongManyThreadsIsShortOfMemoryBandwidth) {
  run.set_all(&NodeCosts::prep, 0.030);
  for (const auto& [seconds, property] : {std::pair(0.028, "cores"), {0.012, "memory_bandwidth"}}) {
    record::RunRecord record = run.record();
    SyntheticRun alone;
    alone.set_all(&NodeCosts::prep, seconds);
    record.probes.push_back(alone.record().probe("prep"));
    record.probes.back().name = "one_prep_thread";
    EXPECT_EQ(test::diagnose(run::feature(), record).verdict.value_or(verdict).property, property);
  }
}

TEST_F(RunDiagnosis, ASlowLinkIsNamedAndItsOnlyPartnerIsNot) {
  run.nodes.resize(5);
  run.reduce = 0.030;
  record::RunRecord record = run.record();
  record.settings["gradient_bytes"] = 1e6;
  std::vector<LinkRow> rows;
  for (const auto& [one, other] : {std::pair(0, 1), {2, 3}, {1, 2}, {3, 4}, {0, 2}, {1, 3}}) {
    rows.push_back(
        {.rank = one, .partner = other, .bytes = 1'000'000, .seconds = one == 3 || other == 3 ? 0.018 : 0.002});
    rows.push_back({.rank = other, .partner = one, .bytes = 1'000'000, .seconds = 0.002});
  }
  record.probe("links").status = record::probe_status::kPassed;
  record.probe("links").tables["pairs"] = record::to_table(rows);
  EXPECT_THAT(test::diagnose(run::feature(), record).verdict.value_or(verdict).limit.hosts, ElementsAre("n3"));
  record.settings.erase("gradient_bytes");
  record.settings["collectives"] = "all_gather:1M";
  EXPECT_THAT(test::diagnose(run::feature(), record).verdict.value_or(verdict).limit.hosts, ElementsAre("n3"));
  // The ranks may then have begun that far apart.
  record.probe("network").parameters["latency_seconds"] = 0.015;
  EXPECT_THAT(test::diagnose(run::feature(), record).verdict.value_or(verdict).limit.hosts, ElementsAre());
}

TEST_F(RunDiagnosis, ALinkFarFasterThanAListOfCollectivesIsNotNamedBesideTheSlowOne) {
  run.nodes.resize(7);
  run.reduce = 0.100;
  record::RunRecord record = run.record();
  record.settings["collectives"] = "all_gather:1M";
  record.probe("network").parameters["wire_bytes_per_step"] = 1e6;
  std::vector<LinkRow> rows;
  for (int one = 0; one < 7; ++one) {
    for (int other = 0; other < 7; ++other) {
      const double seconds = one == 2 || other == 2 ? 0.1 : one == 0 || other == 0 ? 0.0033 : 0.002;
      if (one != other) rows.push_back({.rank = one, .partner = other, .bytes = 1'000'000, .seconds = seconds});
    }
  }
  record.probe("links").status = record::probe_status::kPassed;
  record.probe("links").tables["pairs"] = record::to_table(rows);
  const record::Diagnosis result = test::diagnose(run::feature(), record);
  EXPECT_THAT(result.verdict.value_or(verdict).limit.hosts, ElementsAre("n2"));
  EXPECT_NEAR(result.remedies.back().samples_per_s, 70 / 0.012, 300);
}

TEST_F(RunDiagnosis, ARunThatDoesNotReproduceTheObservedRateHasNoVerdictAndNoRemedy) {
  record::RunRecord record = run.record();
  record.settings["observed_samples_per_s"] = 3700.0;
  EXPECT_THAT(test::diagnose(run::feature(), record).verdict.value_or(verdict).text,
              testing::StartsWith("This job is healthy"));
  record.settings["observed_samples_per_s"] = 3000.0;
  const record::Diagnosis result = test::diagnose(run::feature(), record);
  EXPECT_THAT(result.verdict.value_or(verdict).text,
              testing::StartsWith("No verdict: this run does not reproduce your job"));
  EXPECT_EQ(name_of(result.verdict.value_or(verdict).limit), "inconclusive");
  EXPECT_TRUE(result.remedies.empty() && result.what_if.empty());
}

TEST_F(RunDiagnosis, AnObservedRateOfLaterEpochsBuysNoStorage) {
  run.set_all(&NodeCosts::fetch, 0.040);
  run.files = 1000;
  record::RunRecord record = run.record();
  record.settings["observed_samples_per_s"] = 3800.0;
  const record::Diagnosis result = test::diagnose(run::feature(), record);
  EXPECT_EQ(name_of(result.verdict.value_or(verdict).limit), "gpu");
  EXPECT_THAT(result.remedies, ElementsAre(testing::Field(&record::Remedy::cost, "none")));
}

TEST_F(RunDiagnosis, DataThatWasMostlySkippedAsTooLargeHasNoVerdict) {
  run.files = 1000;
  record::RunRecord record = run.record();
  record.probe("data").tables["skipped"] = record::to_table(
      std::vector{record::SkippedRow{.reason = record::skip_reason::kTooLarge, .files = 2, .example = "a"}});
  EXPECT_THAT(test::diagnose(run::feature(), record).next_step, HasSubstr("--samples-per-file"));
}

TEST_F(RunDiagnosis, OneLongStepIsNoVerdict) {
  record::RunRecord record = run.record();
  auto steps = record::from_table<record::StepRow>(record.probe("pipeline").table("steps"));
  auto means = record::from_table<record::StepSummaryRow>(record.probe("pipeline").table("summary"));
  for (record::StepRow& row : steps) row.step_seconds += row.step == 7 ? 0.5 : 0;
  for (record::StepSummaryRow& row : means) row.step_seconds += 0.01;
  record.probe("pipeline").tables = {{"steps", record::to_table(steps)}, {"summary", record::to_table(means)}};
  EXPECT_THAT(test::diagnose(run::feature(), record).verdict.value_or(verdict).text,
              HasSubstr("may be chance"));
}

TEST_F(RunDiagnosis, AnUnequalShareOfSharedCoresInTheShortProbeNamesNoHost) {
  record::RunRecord record = run.record();
  auto alone = record::from_table<stages::PrepRow>(record.probe("prep").table("ranks"));
  alone[1].seconds *= 1.5;
  record.probe("prep").tables["ranks"] = record::to_table(alone);
  found = test::diagnose(run::feature(), record);
  EXPECT_THAT(hosts_of("slow_cpu"), ElementsAre("no such finding"));
}

TEST_F(RunDiagnosis, CachedReadsGiveNoVerdict) {
  run.cached_fraction = 0.9;
  judge();
  EXPECT_EQ(name_of(verdict.limit), "inconclusive");
  EXPECT_THAT(verdict.text, HasSubstr("page cache served 90%"));
}

TEST_F(RunDiagnosis, TooFewStepsGiveNoVerdict) {
  run.steps = 2;
  found = test::diagnose(run::feature(), run.record());
  EXPECT_THAT(found.next_step, HasSubstr("longer --time"));
  EXPECT_FALSE(found.time_share);
}

TEST_F(RunDiagnosis, KilledRunKeepsTheRatesThatItHad) {
  record::RunRecord record = run.record();
  record.status = record::run_status::kRunning;
  record.probe("pipeline").status = record::probe_status::kRunning;
  found = test::diagnose(run::feature(), record);
  EXPECT_THAT(found.verdict.value_or(verdict).text, HasSubstr("was killed"));
  EXPECT_NEAR(found.alone[Resource::cpu].samples_per_s, 20'000, 1e-6);
  EXPECT_TRUE(std::isnan(found.end_to_end));
}

TEST_F(RunDiagnosis, TablesThatContradictEachOtherAreRefused) {
  record::RunRecord record = run.record();
  run.nodes.resize(3);
  record.ranks = run.record().ranks;
  EXPECT_THROW(test::diagnose(run::feature(), record), std::runtime_error);
}

}  // namespace
}  // namespace stallmap::run

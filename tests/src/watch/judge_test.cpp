#include "watch/judge.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "attribution/explorer.hpp"
#include "support/judging.hpp"
#include "support/watched_job.hpp"
#include "watch/join.hpp"

namespace stallmap::watch {
namespace {

using record::Resource;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::WatchedJob;

record::Diagnosis judged(const WatchedJob& job) {
  return test::with_short_answer(diagnose(join(job.parts(), {})));
}

record::Limit limit_of(const record::Diagnosis& diagnosis) {
  return diagnosis.verdict.value().limit;
}

record::Remedy remedy(const record::Diagnosis& diagnosis, const std::string& setting) {
  const auto found = std::ranges::find(diagnosis.remedies, setting, &record::Remedy::setting);
  return found != diagnosis.remedies.end() ? *found : record::Remedy{};
}

std::vector<std::string> kinds(const record::Diagnosis& diagnosis) {
  std::vector<std::string> all;
  for (const record::Finding& finding : diagnosis.findings) all.push_back(finding.kind);
  return all;
}

/// Two workers that each take 400 ms for a batch, so that a step takes 200.
WatchedJob with_slow_fetches(double Costs::*spent, double Costs::*looks) {
  WatchedJob job;
  job.trainer.num_workers = 2;
  job.change = [=](std::int64_t rank, auto, Costs& costs) {
    costs.*spent = rank == 2 ? 0.4 : 0.02;
    costs.worker_cpu_seconds = costs.prep_cpu_seconds;
    costs.data_wait_seconds = rank == 2 ? 0.098 : 0;
    costs.*looks = 1;
  };
  return job;
}

TEST(WatchedJob, AHealthyOneNamesNobody) {
  const record::Diagnosis diagnosis = judged({});
  EXPECT_EQ(name_of(limit_of(diagnosis)), "gpu");
  EXPECT_THAT(limit_of(diagnosis).hosts, IsEmpty());
  EXPECT_THAT(diagnosis.remedies, IsEmpty());
  EXPECT_THAT(kinds(diagnosis), IsEmpty());
  EXPECT_NEAR(diagnosis.end_to_end, 40 / 0.102, 1e-6);
}

TEST(WatchedJob, TheSameWaitIsStorageOrPrepOrNeitherByWhatTheWorkersDid) {
  for (const auto& [spent, looks, cause] :
       {std::tuple(&Costs::blocked_seconds, &Costs::looks_in_open, Resource::storage),
        {&Costs::prep_cpu_seconds, &Costs::looks_in_open, Resource::cpu},
        {&Costs::prep_queue_seconds, &Costs::looks_in_open, Resource::cpu},
        {&Costs::blocked_seconds, &Costs::looks_elsewhere, Resource::loader},
        {&Costs::blocked_seconds, &Costs::batch_bytes, Resource::loader}}) {
    const record::Diagnosis diagnosis = judged(with_slow_fetches(spent, looks));
    EXPECT_EQ(name_of(limit_of(diagnosis)), name_of(cause));
    EXPECT_THAT(limit_of(diagnosis).ranks, ElementsAre(2));
    EXPECT_NEAR(diagnosis.time_share.value().stall[cause], 0.49, 1e-6);
    EXPECT_NEAR(diagnosis.time_share.value().stall[Resource::network], 0.01, 1e-6);
  }
}

TEST(WatchedJob, MoreWorkersAreSureToHelpOnlyWhereTheWaitIsNoRead) {
  const record::Remedy for_opens =
      remedy(judged(with_slow_fetches(&Costs::blocked_seconds, &Costs::looks_in_open)), "num_workers");
  EXPECT_EQ(for_opens.value, "6");
  EXPECT_NEAR(for_opens.samples_per_s, 40 / 0.102, 12);
  const record::Remedy for_reads =
      remedy(judged(with_slow_fetches(&Costs::blocked_seconds, &Costs::looks_in_read)), "num_workers");
  EXPECT_TRUE(std::isnan(for_reads.samples_per_s));
  EXPECT_LE(for_reads.low, 200);
  EXPECT_GE(for_reads.high, 390);
}

TEST(WatchedJob, RestartsAreNamedOnANodeWithNoIdleCpu) {
  for (const std::int64_t period : {1, 20}) {
    WatchedJob job;
    job.trainer.num_workers = 1;
    job.trainer.idle_cpus = 0;
    job.change = [=](auto, std::int64_t step, Costs& costs) {
      costs.prep_cpu_seconds = costs.worker_cpu_seconds = 0.005;
      if (step % period != 0) return;
      costs.epochs = 1;
      costs.restart_seconds = 0.1 * static_cast<double>(period);
      costs.data_wait_seconds = costs.epoch_wait_seconds = costs.restart_seconds + 0.005;
    };
    EXPECT_NEAR(remedy(judged(job), "persistent_workers").samples_per_s, 40 / 0.104, 15) << period;
  }
}

TEST(WatchedJob, AWaitForACpuIsNotBlamedOnATransformThatCostsNothing) {
  WatchedJob job;
  job.change = [](auto, auto, Costs& costs) {
    costs.main_cpu_seconds = 0.1;
    costs.cpu_wait_seconds = 0.06;
  };
  const record::Diagnosis diagnosis = judged(job);
  EXPECT_THAT(diagnosis.verdict.value().text, HasSubstr("Waiting for a CPU"));
  EXPECT_EQ(std::ranges::count(diagnosis.remedies, "buy", &record::Remedy::cost), 0);
}

TEST(WatchedJob, ASlowHandOverOfCheapBatchesBuysNothing) {
  for (const double queued : {0.0, 0.002}) {
    WatchedJob job;
    job.trainer.num_workers = 2;
    job.change = [=](auto, auto, Costs& costs) {
      costs.prep_cpu_seconds = 0.002;
      costs.prep_queue_seconds = queued;
      costs.worker_cpu_seconds = costs.main_cpu_seconds = 0.006;
      costs.data_wait_seconds = costs.handover_seconds = 0.02;
    };
    const record::Diagnosis diagnosis = judged(job);
    EXPECT_THAT(diagnosis.verdict.value().text, HasSubstr("Taking batches from the workers"));
    ASSERT_EQ(diagnosis.remedies.size(), 1);
    EXPECT_EQ(diagnosis.remedies.front().cost, "none");
    EXPECT_THAT(diagnosis.remedies.front().text, HasSubstr("See what else runs"));
  }
}

TEST(WatchedJob, AGainThatTheAdviceGivesIsNotSaidTwice) {
  const record::Diagnosis diagnosis =
      judged(with_slow_fetches(&Costs::blocked_seconds, &Costs::looks_elsewhere));
  EXPECT_EQ(diagnosis.verdict.value().detail, "");
}

TEST(WatchedJob, AStallThatIsNoHardwareHasItsSmallestChange) {
  WatchedJob job;
  job.change = [](auto, auto, Costs& costs) { costs.host_seconds = 0.1; };
  const auto rows = attribution::Explorer(evidence_of(join(job.parts(), {})).value()).least();
  const auto host = std::ranges::find(rows, "host", &attribution::LeastRow::resource);
  ASSERT_NE(host, rows.end());
  EXPECT_NEAR(host->factor, 50, 2);
  EXPECT_EQ(std::ranges::count(rows, "loader", &attribution::LeastRow::resource), 0);
}

TEST(WatchedJob, OnlyAStopThatWasAskedForIsNoFailure) {
  for (const auto& [status, failed] :
       {std::pair(1, true), {137, true}, {139, true}, {130, false}, {143, false}}) {
    std::vector<record::RunRecord> parts = WatchedJob().parts();
    parts.back().probe(kJobProbe).tables["wrappers"] = record::to_table(
        std::vector{WrapperRow{.host = "node3", .task = 3, .ended = 1, .exit_status = status}});
    EXPECT_EQ(diagnose(join(std::move(parts), {})).headline.starts_with("The job failed"), failed) << status;
  }
}

TEST(WatchedJob, WorkersThatHaveNoCpusNeedThoseFirst) {
  WatchedJob job;
  job.trainer.num_workers = 16;
  job.trainer.idle_cpus = 0;
  job.change = [](auto, auto, Costs& costs) {
    costs.prep_cpu_seconds = costs.worker_cpu_seconds = costs.prep_queue_seconds = 1.6;
    costs.data_wait_seconds = 0.098;
  };
  std::vector<record::RunRecord> parts = job.parts();
  parts.front().environment["SLURM_JOB_ID"] = "1";
  const record::Diagnosis diagnosis = diagnose(join(std::move(parts), {}));
  EXPECT_EQ(diagnosis.verdict.value().property, "cores");
  EXPECT_EQ(remedy(diagnosis, "num_workers").text, "");
  EXPECT_THAT(diagnosis.remedies.front().text, HasSubstr("--cpus-per-task=19"));
  EXPECT_NEAR(diagnosis.remedies.front().samples_per_s, 40 / 0.102, 8);
}

TEST(WatchedJob, PageableCopiesGetPinMemory) {
  WatchedJob job;
  job.change = [](auto, auto, Costs& costs) {
    costs.tensor_bytes = 2e8;
    costs.host_seconds = costs.ready_seconds = 0.04;
  };
  EXPECT_EQ(judged(job).remedies.front().setting, "pin_memory");
  job.trainer.device = "cpu";
  EXPECT_EQ(judged(job).verdict.value().property, "python");
}

TEST(WatchedJob, ASlowGpuIsToldFromLargerBatches) {
  const auto with = [](double slower, double larger) {
    WatchedJob job;
    job.change = [=](std::int64_t rank, std::int64_t step, Costs& costs) {
      const double size = (1 + 0.05 * static_cast<double>((step + rank) % 5)) * (rank == 1 ? larger : 1);
      costs.elements *= size;
      costs.compute_seconds *= size * size * (rank == 1 ? slower : 1);
    };
    return judged(job);
  };
  EXPECT_EQ(name_of(limit_of(with(1.8, 1))), "gpu");
  EXPECT_THAT(limit_of(with(1.8, 1)).hosts, ElementsAre("node1"));
  EXPECT_EQ(name_of(limit_of(with(1, 1.4))), "imbalance");
  EXPECT_THAT(kinds(with(1, 1.4)), IsEmpty());
}

TEST(WatchedJob, AGpuThatWaitsForItsLaunchesIsNotSlow) {
  WatchedJob job;
  job.change = [](std::int64_t rank, auto, Costs& costs) {
    costs.compute_seconds *= rank == 1 ? 2 : 1;
    costs.caught_up = rank == 1 ? 1 : 0;
  };
  const record::Diagnosis diagnosis = judged(job);
  EXPECT_EQ(name_of(limit_of(diagnosis)), "host");
  EXPECT_THAT(limit_of(diagnosis).ranks, ElementsAre(1));
  EXPECT_THAT(kinds(diagnosis), IsEmpty());
}

TEST(WatchedJob, ACollectionThatTheGpuWorkedThroughCostsNothing) {
  WatchedJob job;
  job.change = [](auto, std::int64_t step, Costs& costs) {
    costs.gc_seconds = step % 3 == 0 ? 0.08 : 0;
    costs.compute_seconds -= costs.gc_seconds;
  };
  EXPECT_NEAR(judged(job).time_share.value().stall[Resource::host], 0, 1e-9);
}

TEST(WatchedJob, BatchesOfUnknownSizeNameNoGpu) {
  WatchedJob job;
  job.change = [](std::int64_t rank, auto, Costs& costs) {
    costs.elements = 0;
    costs.compute_seconds *= rank == 1 ? 2 : 1;
  };
  EXPECT_EQ(name_of(limit_of(judged(job))), "inconclusive");
  EXPECT_THAT(kinds(judged(job)), IsEmpty());
}

TEST(WatchedJob, OneRanksEvaluationAndCompilationAreNobodysStall) {
  WatchedJob job;
  job.change = [](std::int64_t rank, std::int64_t step, Costs& costs) {
    costs.evaluation_seconds = rank == 0 && step % 10 == 0 ? 3 : 0;
    costs.compile_seconds = rank == 3 && step == 33 ? 20 : 0;
  };
  const record::Diagnosis diagnosis = judged(job);
  EXPECT_NEAR(diagnosis.end_to_end, 40 / 0.102, 1e-6);
  const auto apart = record::rows_of<ApartRow>(diagnosis, "apart");
  EXPECT_NEAR(std::ranges::find(apart, "evaluation", &ApartRow::part)->seconds, 15, 1e-6);
  EXPECT_NEAR(std::ranges::find(apart, "compilation", &ApartRow::part)->seconds, 20, 1e-6);
}

TEST(WatchedJob, CheckpointsCountThoughTheLatestStepsHaveNone) {
  WatchedJob job{.nodes = 2, .steps = 6003};
  job.change = [](std::int64_t rank, std::int64_t step, Costs& costs) {
    costs.checkpoint_seconds = rank == 0 && step % 2000 == 500 ? 102 : 0;
  };
  const record::Diagnosis diagnosis = judged(job);
  EXPECT_EQ(name_of(limit_of(diagnosis)), "checkpoint");
  EXPECT_THAT(limit_of(diagnosis).ranks, ElementsAre(0));
  EXPECT_NEAR(diagnosis.time_share.value().stall[Resource::checkpoint], 1.0 / 3, 1e-3);
  EXPECT_GT(remedy(diagnosis, "async_save").high, 20 / 0.103);
  EXPECT_EQ(remedy(diagnosis, "--exclude").text, "");
}

TEST(WatchedJob, AChangeIsDatedAndSized) {
  WatchedJob job{.nodes = 3, .steps = 50'000};
  job.change = [](std::int64_t rank, std::int64_t step, Costs& costs) {
    costs.blocked_seconds = costs.data_wait_seconds = rank == 1 && step >= 41'200 ? 0.048 : 0.02;
    costs.looks_in_read = 1;
  };
  const record::Finding change = judged(job).findings.front();
  EXPECT_THAT(change.text, HasSubstr("storage on node1 has been 2.4 times slower"));
  EXPECT_NEAR(change.figures.at("step"), 41'200, 256);
}

TEST(WatchedJob, AWaitThatMayBeForAMissingRankIsNotTheNetworks) {
  std::vector<record::RunRecord> parts =
      with_slow_fetches(&Costs::blocked_seconds, &Costs::looks_in_read).parts();
  parts.erase(parts.begin() + 2);
  const record::Diagnosis diagnosis = diagnose(join(std::move(parts), {}));
  EXPECT_EQ(name_of(limit_of(diagnosis)), "inconclusive");
  EXPECT_THAT(diagnosis.findings.front().text, HasSubstr("rank 2 did not arrive"));
  EXPECT_EQ(diagnosis.time_share.value().stall[Resource::network], 0);
}

TEST(WatchedJob, AStalePartIsAMissingRank) {
  std::vector<record::RunRecord> parts = WatchedJob{}.parts();
  parts[3] = WatchedJob{.steps = 10}.parts()[3];
  const record::Diagnosis diagnosis = diagnose(join(std::move(parts), {}));
  EXPECT_THAT(diagnosis.findings.front().text, HasSubstr("rank 3 did not arrive"));
  EXPECT_EQ(record::rows_of<JudgedRow>(diagnosis, "judged").at(0).last_step, 59);
}

TEST(WatchedJob, ASlowNetworkNamesNoHostAndGivesTheCommand) {
  const record::Diagnosis diagnosis = judged({.transfer = 0.1});
  EXPECT_EQ(name_of(limit_of(diagnosis)), "network");
  EXPECT_THAT(limit_of(diagnosis).hosts, IsEmpty());
  EXPECT_THAT(diagnosis.remedies,
              ::testing::Contains(::testing::Field(
                  &record::Remedy::text, HasSubstr("'node[0-3]' --ntasks-per-node 1 stallmap links"))));
}

record::Diagnosis with_gradients_of(std::int64_t bytes) {
  WatchedJob job{.transfer = 0.1};
  job.trainer.gradient_bytes = bytes;
  return judged(job);
}

TEST(WatchedJob, HalvingLargeGradientsHalvesTheirTransfer) {
  EXPECT_NEAR(remedy(with_gradients_of(100'000'000), "bf16_compress_hook").samples_per_s, 40 / 0.15, 3);
}

TEST(WatchedJob, HalvingSmallGradientsMayGainLittle) {
  const record::Diagnosis diagnosis = with_gradients_of(100'000);
  const record::Remedy halved = remedy(diagnosis, "bf16_compress_hook");
  EXPECT_TRUE(std::isnan(halved.samples_per_s));
  EXPECT_LT(halved.low, 1.05 * 40 / 0.2);
  EXPECT_GT(halved.high, 40 / 0.15);
  EXPECT_THAT(diagnosis.remedies.back().text, HasSubstr("in both bandwidth and latency"));
}

TEST(WatchedJob, HalvingGradientsAmongManyCollectivesMayGainLittle) {
  WatchedJob job{.transfer = 0.1, .change = [](auto, auto, Costs& costs) { costs.collectives = 500; }};
  job.trainer.gradient_bytes = 100'000'000;
  EXPECT_TRUE(std::isnan(remedy(judged(job), "bf16_compress_hook").samples_per_s));
  EXPECT_THAT(remedy(judged(job), "bf16_compress_hook").text, HasSubstr("does not help with latency"));
}

TEST(WatchedJob, GradientsTooSmallToExplainTheStallPointToLatency) {
  const record::Diagnosis diagnosis = with_gradients_of(4096);
  EXPECT_THAT(remedy(diagnosis, "bf16_compress_hook").text, IsEmpty());
  EXPECT_THAT(diagnosis.remedies.front().text, HasSubstr("only 4 KiB, so latency is the likely cause"));
  EXPECT_THAT(diagnosis.remedies.back().text, HasSubstr("half the latency"));
}

TEST(WatchedJob, AHostThatWasGivenTooFewCpusIsNotSentForRepair) {
  WatchedJob job = with_slow_fetches(&Costs::prep_cpu_seconds, &Costs::looks_in_open);
  const auto told = [&] {
    const record::Diagnosis diagnosis = judged(job);
    EXPECT_THAT(limit_of(diagnosis).hosts, ElementsAre("node2"));
    return remedy(diagnosis, "--exclude").text +
           std::ranges::find(diagnosis.findings, "slow_cpu", &record::Finding::kind)->text;
  };
  EXPECT_THAT(told(), ::testing::AllOf(HasSubstr("have it looked at"), HasSubstr("Other jobs' load")));
  job.cpu_quotas[2] = 2;
  EXPECT_THAT(told(), ::testing::AllOf(HasSubstr("--exclude=node2."),
                                       HasSubstr("2 for a rank, against 8 on the median node")));
}

TEST(WatchedJob, OneRankAmongThousandsIsFound) {
  WatchedJob job = with_slow_fetches(&Costs::blocked_seconds, &Costs::looks_in_open);
  job.nodes = 160;
  job.ranks_per_node = 8;
  job.steps = 15;
  const record::Diagnosis diagnosis = judged(job);
  EXPECT_THAT(limit_of(diagnosis).ranks, ElementsAre(2));
  EXPECT_NEAR(remedy(diagnosis, "--exclude").samples_per_s, 12'800 / 0.102, 2000);
}

TEST(WatchedJob, ALaterLifeOfARankReplacesTheEarlierOne) {
  WatchedJob later{.steps = 20};
  later.trainer.started = 1000;
  std::vector<record::RunRecord> parts = WatchedJob{}.parts();
  const record::RunRecord first = join(parts, {});
  for (record::RunRecord& part : later.parts()) parts.push_back(std::move(part));
  const auto attempts = record::stored_rows<AttemptRow>(join(parts, attempts_of(first)), kJobProbe, "attempts");
  ASSERT_EQ(attempts.size(), 2);
  EXPECT_EQ(std::pair(attempts[0].steps, attempts[1].steps), std::pair(60L, 20L));
  EXPECT_NEAR(attempts[1].samples, 800, 1e-6);
}

}  // namespace
}  // namespace stallmap::watch

#include "plan/judge.hpp"

#include <gmock/gmock.h>

#include "plan/rows.hpp"
#include "record/telemetry_rows.hpp"
#include "run/run.hpp"
#include "support/errors.hpp"
#include "support/synthetic_run.hpp"
#include "support/synthetic_steps.hpp"

namespace stallmap::plan {
namespace {

using test::NodeCosts;
using testing::HasSubstr;

/// Each node makes 250 samples/s behind its prep, and would make 1,000 with no stall.
class Plan : public testing::Test {
 protected:
  Plan() { job.set_all(&NodeCosts::prep, 0.040); }

  record::RunRecord record(std::size_t nodes = 4) {
    job.nodes.resize(nodes, job.nodes[0]);
    record::RunRecord run = job.record();
    run.settings["gradient_bytes"] = 1e6;
    return run;
  }
  void add(const record::RunRecord& run) {
    const session::Feature feature = run::feature();
    const session::Features features({&feature, 1});
    runs.push_back(std::make_unique<MeasuredRun>("file", run, features.diagnose(run), features.evidence(run)));
  }

  PlanRow figure(const std::string& quantity, const std::string& name = "today") {
    for (const auto& row : record::from_table<PlanRow>(plan(runs, need).tables.at("plan"))) {
      if (row.quantity == quantity && row.stall_case == name) return row;
    }
    throw std::out_of_range(quantity);
  }
  std::string check(const std::string& limit, const std::string& name = "today") {
    for (const auto& row : record::from_table<PlanCheckRow>(plan(runs, need).tables.at("checks"))) {
      if (row.check == limit && row.stall_case == name) return row.result;
    }
    return "absent";
  }

  test::SyntheticRun job;
  MeasuredRuns runs;
  Requirement need{.samples = 1.8e6, .epochs = 2};
};

TEST_F(Plan, DividesTheRequirementByTheRate) {
  add(record());
  need.price = 2.5;
  need.margin = 0.5;
  EXPECT_NEAR(figure("wall_seconds").value, 5400, 1);
  EXPECT_NEAR(figure("gpu_hours").value, 6, 0.01);
  EXPECT_NEAR(figure("cost").value, 15, 0.01);
  EXPECT_NEAR(figure("cost", "no_stall").value, 3.75, 0.01);
  EXPECT_NEAR(figure("storage_bytes_per_s").value, 1e6, 1e3);
  EXPECT_NEAR(figure("network_bytes_per_s").value, 25 * 1.5e6, 1e3);
  EXPECT_EQ(figure("stored_bytes").value, 1.8e9);
  EXPECT_EQ(figure("cost").basis, "measured");
  EXPECT_LT(figure("cost").low, 15);
  EXPECT_GT(figure("cost").high, 15);
  for (const auto& [budget, result] : {std::pair(20.0, "yes"), {15.1, "at_risk"}, {10.0, "no"}}) {
    need.budget = budget;
    EXPECT_EQ(check("budget"), result);
  }
}

TEST_F(Plan, ADeadlineGivesTheFewestNodes) {
  add(record());
  need.deadline_seconds = 1000;
  EXPECT_EQ(figure("nodes_needed").value, 15);
  EXPECT_EQ(figure("nodes_needed").basis, "extrapolated");
  EXPECT_EQ(figure("nodes_needed", "no_stall").value, 4);
  EXPECT_NEAR(figure("wall_seconds").value, 960, 10);
}

TEST_F(Plan, StorageBeyondTheMeasuredTotalIsUnknown) {
  add(record());  // F is 40,000 samples/s
  need.nodes = 100;
  EXPECT_EQ(check("storage"), "yes");
  EXPECT_EQ(check("storage", "no_stall"), "unknown");
  need.nodes = 158;
  EXPECT_EQ(check("storage"), "at_risk");
  need.nodes.reset();
  need.deadline_seconds = 36;
  EXPECT_TRUE(std::isnan(figure("nodes_needed").value));
  EXPECT_NEAR(figure("nodes_needed").low, 400, 25);
  EXPECT_THAT(plan(runs, need).headline, HasSubstr("no number of nodes"));
}

TEST_F(Plan, OneSickNodeIsNoReasonToBuy) {
  job.set_all(&NodeCosts::prep, 0.002);
  job.nodes[2].fetch = 0.04;
  record::RunRecord run = record();
  run.status = record::run_status::kInterrupted;
  add(run);
  EXPECT_THAT(plan(runs, need).next_step, HasSubstr("the fault of n2"));
  EXPECT_THAT(plan(runs, need).findings,
              testing::Contains(testing::Field(&record::Finding::kind, "partial_run")));
}

TEST_F(Plan, OneNodeGivesOnlyABestCase) {
  add(record(1));
  need.nodes = 8;
  need.deadline_seconds = 1e6;
  EXPECT_TRUE(std::isnan(figure("wall_seconds").high));
  EXPECT_EQ(check("deadline"), "unknown");
  EXPECT_THAT(plan(runs, need).headline, HasSubstr("at least"));
}

TEST_F(Plan, ASweepIsInterpolatedAndItsTrendGoesOn) {
  add(record(2));
  job.set_all(&NodeCosts::prep, 0.080);
  add(record(8));
  for (const auto& [nodes, rate, basis] : {std::tuple(2, 500, "measured"),
                                           {4, 707, "interpolated"},
                                           {8, 1000, "measured"},
                                           {32, 2000, "extrapolated"}}) {
    need.nodes = nodes;
    EXPECT_NEAR(figure("samples_per_s").value, rate, 2);
    EXPECT_EQ(figure("samples_per_s").basis, basis);
  }
  record::RunRecord other = record(16);
  other.settings["gradient_bytes"] = 2e6;
  add(other);
  EXPECT_THAT(test::usage_error([&] { plan(runs, need); }), HasSubstr("differ in gradient_bytes"));
}

TEST_F(Plan, AnObservedRateIsPreferred) {
  add(record());
  runs.back()->record.settings["observed_samples_per_s"] = 500.0;
  EXPECT_NEAR(figure("wall_seconds").value, 7200, 1e-6);
  EXPECT_EQ(figure("wall_seconds").basis, "observed");
  EXPECT_EQ(plan(runs, need).findings.at(0).kind, "not_reproduced");

  EXPECT_EQ(figure("gpu_hours", "no_stall").basis, "unknown");
}

TEST_F(Plan, ACapIsJudgedOnlyWithTheNodesPower) {
  record::RunRecord run = record();
  record::TelemetryRow gpu;
  gpu.seconds = 10;
  gpu.energy_j = 3000;
  gpu.peak_power_w = 600;
  run.probe("pipeline").tables["telemetry"] = record::to_table(std::vector(4, gpu));
  add(run);
  need.power_cap_w = 5000;
  EXPECT_NEAR(figure("gpu_energy_j").value, 4 * 300 * 3600, 100);
  EXPECT_EQ(figure("gpu_peak_power_w").value, 2400);
  EXPECT_EQ(figure("gpu_energy_j", "no_stall").basis, "unknown");
  EXPECT_EQ(check("power_cap"), "unknown");
  need.node_power_w = 500;
  EXPECT_EQ(check("power_cap"), "unknown");
  need.node_power_w = 1300;
  EXPECT_EQ(check("power_cap"), "no");
}

TEST_F(Plan, MemoryFitsOnlyOnTheUsersWord) {
  add(record());
  need.gpu_memory_bytes = 1e6;
  EXPECT_EQ(check("gpu_memory", ""), "no");
  need.gpu_memory_bytes = 1e9;
  EXPECT_EQ(check("gpu_memory", ""), "unknown");
  need.job_gpu_memory_bytes = 5e8;
  EXPECT_EQ(check("gpu_memory", ""), "yes");
}

TEST_F(Plan, TakesTheStepsOfACommandThatItDoesNotKnow) {
  test::SyntheticSteps other;
  other.ranks[3].fetch = 0.040;
  add(other.record());
  // The first of the 200 steps waits for no data.
  EXPECT_NEAR(figure("wall_seconds").value, 3600 * (199 * 40 + 10.2) / (200 * 40), 1);
  EXPECT_NEAR(figure("wall_seconds", "no_stall").value, 900, 10);
  EXPECT_THAT(plan(runs, need).next_step, HasSubstr("the fault of n3"));
  EXPECT_EQ(figure("network_bytes_per_s").basis, "unknown");
  EXPECT_EQ(check("storage", "no_stall"), "unknown");
  need.nodes = 16;
  EXPECT_THAT(plan(runs, need).headline, HasSubstr("at least"));
}

TEST_F(Plan, NeedsSteps) {
  record::RunRecord other = test::SyntheticSteps().record();
  other.probes.clear();
  EXPECT_THAT(test::usage_error([&] { add(other); }), HasSubstr("needs a timeline"));
}

}  // namespace

}  // namespace stallmap::plan

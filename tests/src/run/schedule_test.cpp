#include "run/schedule.hpp"

#include <gmock/gmock.h>

#include <map>

#include "support/errors.hpp"

namespace stallmap::run {
namespace {

using namespace std::chrono_literals;
using base::Seconds;
using testing::HasSubstr;

/// The budgets of a run in which every phase takes just its target.
std::map<std::string, session::Budget> plan(const StageTimes& stages, Seconds left) {
  std::map<std::string, session::Budget> budgets;
  for (auto remaining = run_phases(); !remaining.empty(); remaining.erase(remaining.begin())) {
    if (const auto budget = next_budget(remaining, stages, left)) {
      EXPECT_GT(budget->target.count(), 0) << remaining.front();
      EXPECT_GE(budget->limit.count(), budget->target.count()) << remaining.front();
      left -= budget->target;
      budgets[remaining.front()] = *budget;
    }
  }
  return budgets;
}

double total_of(const std::map<std::string, session::Budget>& budgets) {
  double total = 0;
  for (const auto& [name, budget] : budgets) total += budget.target.count();
  return total;
}

TEST(Schedule, SpendsAllTheTimeAndMostOnThePipeline) {
  for (const double seconds : {3.0, 60.0, 3600.0}) {
    const auto budgets = plan({10ms, 5ms}, Seconds(seconds));
    EXPECT_EQ(budgets.size(), run_phases().size());
    EXPECT_NEAR(total_of(budgets), seconds, 1e-6);
    for (const auto& [name, budget] : budgets) EXPECT_LE(budget.target, budgets.at("pipeline").target) << name;
    EXPECT_LE(budgets.at("fetch").target.count(), 5) << "storage is shared";
  }
}

TEST(Schedule, SlowStepsStillGetTheirSamples) {
  for (const auto& [name, budget] : plan({2s, 100ms}, 32s)) {
    EXPECT_GE(budget.target.count() + 1e-9,
              (budget.warm_up_samples + budget.least_samples) * budget.expected_sample.count())
        << name;
  }
}

TEST(Schedule, DropsTheOptionalRungWhenTimeIsShort) {
  const auto budgets = plan({2s, 100ms}, 26s);
  EXPECT_FALSE(budgets.contains("gpu_network_prep"));
  EXPECT_EQ(budgets.size(), run_phases().size() - 1);
  EXPECT_NEAR(total_of(budgets), 26, 1e-6);
}

TEST(Schedule, AJobThatIsOverdueEndsQuickly) {
  EXPECT_LT(total_of(plan({10ms, 5ms, 30s, 30s}, -5s)), 1);
}

TEST(Schedule, TheDefaultGrowsWithTheSlowestStage) {
  EXPECT_EQ(default_time({100ms, 50ms}).count(), 60);
  EXPECT_EQ(default_time({4s, 1s}).count(), 200);
  EXPECT_EQ(default_time({100ms, 0s, 0s, 3010ms}).count(), 130);
}

TEST(Schedule, ARefusalNamesATimeThatIsAccepted) {
  for (const bool real_gpu : {false, true}) {
    const std::string message = test::usage_error([&] { check_time(5s, 1s, real_gpu); });
    ASSERT_THAT(message, HasSubstr("--time 5 s is too short for steps of 1 s; give --time "));
    const Seconds needed(std::stod(message.substr(message.rfind("--time ") + 7)));
    EXPECT_NO_THROW(check_time(needed, 1s, real_gpu));
    EXPECT_THROW(check_time(needed - 1s, 1s, real_gpu), base::UsageError);
  }
}

TEST(Schedule, SlowStagesAreRefusedToo) {
  EXPECT_NO_THROW(check_time_for_stages(60s, 1s, {100ms, 1s}));
  EXPECT_THAT(test::usage_error([] {
                check_time_for_stages(10s, 1s, {100ms, 4s});
              }),
              HasSubstr("an all-reduce that takes about 4 s"));
  EXPECT_THAT(test::usage_error([] { check_time_for_stages(6s, 1s, {.prep = 3s}); }),
              HasSubstr("batches that take about 3 s to load here; give --time 45s"));
}

}  // namespace
}  // namespace stallmap::run

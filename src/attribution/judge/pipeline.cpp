#include "attribution/judge/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "attribution/judge/thresholds.hpp"
#include "attribution/rows.hpp"
#include "base/host_list.hpp"
#include "base/statistics.hpp"

namespace stallmap::attribution {
namespace {

std::vector<int> ranks_in(const Timeline& timeline, const Schedule::Stage& stage) {
  std::vector<int> ranks;
  ranks.reserve(stage.ranks.size());
  for (const std::size_t place : stage.ranks) ranks.push_back(static_cast<int>(timeline.ranks[place].rank));
  return ranks;
}

bool is_notable(const Timeline& timeline, double loss) {
  return loss >= threshold::kNotableLoss * timeline.whole_step();
}

/// Stages that are alike lose a little by taking turns at being the longest.
bool has_long_stage(const Timeline& timeline) {
  const Schedule& schedule = *timeline.schedule;
  return is_notable(timeline, schedule.losses.stages) &&
         schedule.stages[longest_stage(schedule)].compute > threshold::kSlowGpu * schedule.even_compute;
}

}  // namespace

std::size_t longest_stage(const Schedule& schedule) {
  return static_cast<std::size_t>(std::ranges::max_element(schedule.stages, {}, &Schedule::Stage::compute) -
                                  schedule.stages.begin());
}

std::string kind_of_imbalance(const Timeline& timeline) {
  const Schedule::Losses& losses = timeline.schedule->losses;
  if (has_long_stage(timeline) && losses.stages >= losses.batches) return "stage";
  return is_notable(timeline, losses.batches) || losses.batches >= losses.bubble ? "batches" : "bubble";
}

std::string doubt_about_stage(const Timeline& timeline) {
  const Schedule& schedule = *timeline.schedule;
  const Schedule::Stage& stage = schedule.stages[longest_stage(schedule)];
  std::set<std::string> hosts;
  for (const std::size_t place : stage.ranks) hosts.insert(timeline.ranks[place].host);
  if (hosts.size() > 1 || (stage.ranks.size() > 1 && timeline.nodes.size() == 1)) return "";
  const std::vector<JobRank>& ranks = timeline.job.value().ranks;
  if (ranks[stage.ranks.front()].parameters >
      threshold::kLargerStage * base::mean(base::each(ranks, &JobRank::parameters)))
    return "";
  return fmt::format(
      "stage {} ({}{}) takes {:.2f} times the mean time, and only one {} runs it: that could be more work or "
      "slow hardware",
      longest_stage(schedule), base::rank_list(ranks_in(timeline, stage)),
      hosts.begin()->empty() ? "" : " on " + *hosts.begin(), stage.compute / schedule.even_compute,
      stage.ranks.size() > 1 ? "host" : "rank");
}

void add_parallelism(const Timeline& timeline, record::Diagnosis& diagnosis) {
  const Schedule& schedule = *timeline.schedule;
  const double whole = timeline.whole_step();
  const ParallelismRow row{
      .stages = std::ssize(schedule.stages),
      .tensor_ranks = record::whole(schedule.tensor_ranks),
      .samples = timeline.batch_size * static_cast<double>(schedule.stages.size() * schedule.tensor_ranks),
      .bubble_share = schedule.losses.bubble / whole,
      .stage_share = schedule.losses.stages / whole,
      .batch_share = schedule.losses.batches / whole,
      .slowdown = schedule.slowdown};
  std::vector<StageRow> stages;
  for (const Schedule::Stage& stage : schedule.stages)
    stages.push_back({.stage = std::ssize(stages),
                      .ranks = base::short_ranks(ranks_in(timeline, stage)),
                      .compute_seconds = stage.compute});
  diagnosis.tables["parallelism"] = record::to_table(std::vector{row});
  diagnosis.tables["stages"] = record::to_table(stages);
  diagnosis.single_rows.insert("parallelism");

  const auto add = [&](const char* kind, record::Severity severity, double share,
                       const std::string& text) -> auto& {
    return diagnosis.findings.emplace_back(record::Finding{.kind = kind,
                                                           .severity = severity,
                                                           .text = text,
                                                           .part = record::Part::settings,
                                                           .figures = {{"step_fraction", share}}});
  };
  if (has_long_stage(timeline)) {
    const std::size_t stage = longest_stage(schedule);
    const double ratio = schedule.stages[stage].compute / schedule.even_compute;
    add("long_stage", record::Severity::warn, row.stage_share,
        fmt::format("Stage {} of stages 0 to {} computes {:.2f} times as long as the mean one, which costs {} "
                    "of a step. {}",
                    stage, row.stages - 1, ratio, base::format_percent(row.stage_share),
                    doubt_about_stage(timeline).empty() ? "That is its work, and no host's fault."
                                                        : "Slow hardware has not been ruled out."))
        .figures.insert({{"stage", static_cast<double>(stage)}, {"of_mean_ratio", ratio}});
  }
  if (is_notable(timeline, schedule.losses.batches)) {
    add("uneven_batches", record::Severity::warn, row.batch_share,
        fmt::format("Batches of unequal work cost {} of a step.", base::format_percent(row.batch_share)));
  }
  if (is_notable(timeline, schedule.losses.bubble)) {
    add("pipeline_bubble", record::Severity::info, row.bubble_share,
        fmt::format("Filling and draining the pipeline's {} stages takes {} of a step.", row.stages,
                    base::format_percent(row.bubble_share)));
  }
}

}  // namespace stallmap::attribution

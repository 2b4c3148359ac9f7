#include "attribution/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"

namespace stallmap::attribution {
namespace {

using record::StepCosts;

void require(bool holds, const char* table, const char* otherwise) {
  if (!holds) throw std::runtime_error(fmt::format("/probes/{}/{} {}", record::kStepsProbe, table, otherwise));
}

std::size_t place(std::int64_t number, std::size_t count, const char* table, const char* otherwise) {
  require(number >= 0 && static_cast<std::size_t>(number) < count, table, otherwise);
  return static_cast<std::size_t>(number);
}

constexpr const char* kNotTheRanks = "does not match /ranks";

/// What was not measured counts as nothing, so its time is charged to no cause.
StepCosts measured(StepCosts costs) {
  for (double* cost : {&costs.data_wait_seconds, &costs.copy_wait_seconds, &costs.compute_seconds,
                       &costs.reduce_wait_seconds, &costs.main_cpu_seconds, &costs.batch_bytes}) {
    if (std::isnan(*cost)) *cost = 0;
  }
  return costs;
}

void read_steps(const record::ProbeRecord& probe, Timeline& timeline) {
  timeline.steps.resize(timeline.ranks.size());
  for (const record::StepRow& row : record::from_table<record::StepRow>(probe.table("steps"))) {
    timeline.steps[place(row.rank, timeline.steps.size(), "steps", kNotTheRanks)].push_back(
        measured(static_cast<const StepCosts&>(row)));
  }
  for (const auto& own : timeline.steps)
    require(own.size() == timeline.steps.front().size(), "steps", kNotTheRanks);

  timeline.steps_taken = std::ssize(timeline.steps.front());
  const auto summary = record::from_table<record::StepSummaryRow>(probe.table("summary"));
  require(summary.empty() || summary.size() == timeline.ranks.size(), "summary", kNotTheRanks);
  for (const record::StepSummaryRow& row : summary) {
    require(row.rank == std::ssize(timeline.means), "summary", kNotTheRanks);
    timeline.means.push_back(measured(static_cast<const StepCosts&>(row)));
  }
  if (!summary.empty()) timeline.steps_taken = summary.front().steps;
  for (std::size_t rank = summary.size(); rank < timeline.ranks.size(); ++rank) {
    StepCosts& mean = timeline.means.emplace_back();
    for (const StepCosts& step : timeline.steps[rank])
      mean.add(step, 1 / static_cast<double>(timeline.steps_taken));
  }
  timeline.step_seconds = base::maximum(base::each(timeline.means, &StepCosts::step_seconds));
  require(timeline.step_seconds > 0 && std::isfinite(timeline.step_seconds), "steps",
          "has impossible step times");
}

std::size_t count_of(double value) {
  return value >= 1 && value < 1e4 ? static_cast<std::size_t>(std::lround(value)) : 1;
}

void read_loaders(const record::Attributes& settings, const record::ProbeRecord& probe, Timeline& timeline) {
  const double readers = record::number_of(settings, "read_threads");
  const double preparers = record::number_of(settings, "prep_threads");
  for (const record::RankRow& rank : timeline.ranks) {
    Loader& loader = timeline.loaders.emplace_back();
    loader.read_threads = std::fmax(readers, 1);
    loader.prep_threads = std::fmax(preparers, 1);
    if (rank.cpu_allowance > 0) loader.cpus = rank.cpu_allowance;
  }
  timeline.sees_loader =
      readers >= 1 && preparers >= 1 && std::ranges::all_of(timeline.means, [](const StepCosts& mean) {
        return mean.fetch_seconds + mean.prep_seconds > 0 &&
               !std::isnan(mean.starved_seconds + cpu_seconds(mean));
      });
  timeline.ring_batches = count_of(record::number_of(probe.parameters, "ring_batches"));
  timeline.read_ahead_batches =
      count_of(record::number_of(probe.parameters, "read_ahead_files") / timeline.batch_size);
}

}  // namespace

std::optional<Timeline> stored_timeline(const record::RunRecord& record) {
  const record::ProbeRecord* probe = record.find_probe(record::kStepsProbe);
  if (probe == nullptr || probe->table("steps").rows() == 0) return std::nullopt;
  Timeline timeline;
  timeline.nodes = record::from_table<record::NodeRow>(record.nodes);
  timeline.ranks = record::from_table<record::RankRow>(record.ranks);
  if (timeline.nodes.empty()) throw std::runtime_error("there are steps, but /nodes is empty");
  timeline.batch_size = record::number_of(record.settings, "batch_size");
  read_steps(*probe, timeline);
  read_loaders(record.settings, *probe, timeline);
  const double batch_bytes = base::mean(base::each(timeline.means, &StepCosts::batch_bytes));
  timeline.sample_bytes =
      batch_bytes > 0 ? batch_bytes / timeline.batch_size : record::number_of(record.settings, "sample_bytes");
  timeline.mixed_collectives = record.settings.contains("collectives");
  timeline.overlap = record::number_of(record.settings, "overlap") != 0;
  timeline.buckets = count_of(record::number_of(probe->parameters, "buckets"));
  timeline.emulated = record::text_of(record.settings, "device") == "emulated";
  timeline.compute_is_input = record::number_of(record.settings, "gpu_rate_is_input") == 1;
  timeline.telemetry.emplace(record, record::kStepsProbe);
  return timeline;
}

double Timeline::step_error() const {
  return std::hypot(base::standard_error(base::each(steps.at(0), &StepCosts::step_seconds)),
                    checkpoints.error_per_step);
}

base::SamplesPerSecond Timeline::job_rate(double seconds) const {
  const double rate = static_cast<double>(ranks.size()) * batch_size / seconds;
  return std::isfinite(rate) ? rate : NAN;
}

bool Timeline::cpu_saturated(std::size_t rank) const {
  const StepCosts& mean = means.at(rank);
  return cpu_seconds(mean) / (mean.step_seconds + checkpoints.paused_per_step) >=
         threshold::kCpuSaturated * loaders.at(rank).cpus;
}

double Timeline::starved_seconds(std::size_t rank) const {
  if (!sees_loader || cpu_saturated(rank)) return 0;
  return means.at(rank).starved_seconds / loaders.at(rank).prep_threads;
}

double other_seconds(const StepCosts& step) {
  return std::max(0.0, step.step_seconds - step.compute_seconds - step.data_wait_seconds -
                           step.copy_wait_seconds - step.reduce_wait_seconds);
}

}  // namespace stallmap::attribution

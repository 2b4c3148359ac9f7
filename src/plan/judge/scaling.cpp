#include "plan/judge/scaling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "plan/judge/thresholds.hpp"

namespace stallmap::plan {
namespace {

using base::format_number;

constexpr std::int64_t kMostNodes = 1 << 20;

/// What must be the same in all the runs of a sweep.
std::map<std::string, std::string> identity(const MeasuredRun& run) {
  std::map<std::string, std::string> facts;
  for (const char* name :
       {"batch_size", "gradient_bytes", "overlap", "prep", "device", "data", "workload", "collectives",
        "checkpoint_bytes", "checkpoint_every_steps", "checkpoint_every_epochs", "checkpoint_by",
        "workload_sample_bytes", "prep_threads", "read_threads", "prefetch", "read_method", "flops_per_sample",
        "device_bytes_per_sample"})
    facts[name] = fmt::format("{}{}", record::text_of(run.record.settings, name), run.setting(name));
  facts["step_seconds"] =
      run.setting("gpu_rate_is_input") == 1 ? fmt::format("{}", run.setting("step_seconds")) : "";
  facts["ranks on a node"] =
      fmt::format("{}", static_cast<double>(run.timeline().ranks.size()) / static_cast<double>(run.nodes()));
  std::set<std::string> models;
  for (const record::RankRow& rank : run.timeline().ranks) models.insert(rank.gpu_name);
  facts["GPU model"] = base::join({models.begin(), models.end()}, ",");
  return facts;
}

void check_alike(const MeasuredRuns& runs) {
  const auto first = identity(*runs.front());
  for (const auto& run : runs) {
    for (const auto& [name, value] : identity(*run)) {
      if (value != first.at(name))
        throw base::UsageError(fmt::format("{} and {} differ in {}, so they are not a sweep of one job",
                                           runs.front()->path, run->path, name));
    }
  }
}

/// The median, in a range that holds all of theirs.
Estimate pooled(const std::vector<const MeasuredRun*>& runs,
                attribution::Prediction (*rate)(const attribution::Explorer&)) {
  std::vector<double> values;
  Estimate all;
  for (const MeasuredRun* run : runs) {
    const attribution::Prediction own = rate(run->explorer);
    values.push_back(own.samples_per_s);
    all = {base::low_median(values), std::fmin(all.low, own.low), std::fmax(all.high, own.high)};
  }
  return all;
}

attribution::Prediction as_measured(const attribution::Explorer& explorer) {
  return explorer.predicted({});
}

attribution::Prediction never_waiting(const attribution::Explorer& explorer) {
  return explorer.never_waiting();
}

double ratio(std::int64_t one, std::int64_t other) {
  return static_cast<double>(one) / static_cast<double>(other);
}

std::string nodes_text(std::int64_t nodes) {
  return base::counted(static_cast<std::size_t>(nodes), "node");
}

}  // namespace

MeasuredRun::MeasuredRun(std::string file, record::RunRecord run, record::Diagnosis judged,
                         std::optional<attribution::Evidence> evidence)
    : path(std::move(file)),
      record(std::move(run)),
      diagnosis(std::move(judged)),
      explorer(attribution::explorer_for(record, std::move(evidence), diagnosis, path, "a plan")) {}

Scaling::Scaling(const MeasuredRuns& runs) {
  check_alike(runs);
  std::map<std::int64_t, std::vector<const MeasuredRun*>> by_size;
  for (const auto& run : runs) by_size[run->nodes()].push_back(run.get());

  for (auto& [nodes, own] : by_size) {
    std::ranges::sort(own, {}, [](const MeasuredRun* run) { return run->diagnosis.end_to_end; });
    std::vector<double> observed =
        base::each(own, [](const MeasuredRun* run) { return run->setting("observed_samples_per_s"); });
    std::erase_if(observed, [](double rate) { return std::isnan(rate); });
    sizes_[nodes] = {own[(own.size() - 1) / 2], pooled(own, as_measured), pooled(own, never_waiting),
                     base::low_median(observed), own.size()};
  }
}

const MeasuredRun& Scaling::nearest(std::int64_t nodes) const {
  return *std::ranges::min_element(sizes_, {}, [&](const auto& size) {
            return std::abs(std::log(ratio(size.first, nodes)));
          })->second.run;
}

Scaling::Rate Scaling::synthetic(std::int64_t nodes) const {
  const auto above = sizes_.lower_bound(nodes);
  if (above == sizes_.end()) return beyond(nodes);
  const auto& [count, size] = *above;
  if (count == nodes)
    return {size.today, "measured",
            size.repeats > 1 ? fmt::format("the median of {} runs on {}", size.repeats, nodes_text(nodes))
                             : "as measured on " + nodes_text(nodes)};
  const Estimate upper = size.today * ratio(nodes, count);
  if (above == sizes_.begin()) {
    // Fewer nodes may leave out the slow one, or have more of shared storage each.
    return {{upper.value, upper.low, std::max(upper.high, size.no_stall.high * ratio(nodes, count))},
            "extrapolated",
            fmt::format("{} samples/s on {} x {} / {}", format_number(size.today.value), nodes_text(count),
                        nodes, count)};
  }
  const auto& [fewer, smaller] = *std::prev(above);
  const Estimate lower = smaller.today * ratio(nodes, fewer);
  const double way = std::log(ratio(nodes, fewer)) / std::log(ratio(count, fewer));
  const double value = lower.value * std::pow(upper.value / lower.value, way);
  return {{value, std::min(lower.low, upper.low),
           std::max(value,
                    std::min(std::max(lower.high, upper.high), std::max(size.today.high, smaller.today.high)))},
          "interpolated",
          fmt::format("between {} samples/s on {} and {} on {}, on logarithmic axes",
                      format_number(smaller.today.value), nodes_text(fewer), format_number(size.today.value),
                      count)};
}

Scaling::Rate Scaling::beyond(std::int64_t nodes) const {
  const auto& [count, size] = *sizes_.rbegin();
  const double growth = ratio(nodes, count);
  Estimate rate = size.today * growth;
  std::string how = fmt::format("{} samples/s on {} x {} / {}", format_number(size.today.value),
                                nodes_text(count), nodes, count);
  const double linear = rate.value;
  if (const std::string why = size.run->explorer.why_not_resizable(); why.empty()) {
    const attribution::ScenarioRow row = size.run->explorer.row("nodes", growth, {.nodes = nodes});
    rate = {row.samples_per_s,
            std::min(row.low, row.low * size.today.low / size.run->explorer.predicted({}).low), row.high};
    how += fmt::format(" x {:.3g} for the longer all-reduce and for storage that may be shared",
                       rate.value / linear);
  } else {
    rate.low = NAN;
    how += ", at best, since " + why.substr(0, why.find(';'));
  }
  if (sizes_.size() > 1) {
    const auto& [fewer, smaller] = *std::next(sizes_.rbegin());
    const double exponent =
        std::clamp(std::log(size.today.value / smaller.today.value) / std::log(ratio(count, fewer)), 0.0, 1.0);
    if (const Estimate trend = size.today * std::pow(growth, exponent); trend.value < rate.value) {
      rate = {trend.value, std::isnan(rate.low) ? NAN : std::min(rate.low, trend.low), rate.high};
      how = fmt::format("{} samples/s on {} x ({} / {})^{:.2f}, as it grew from {}",
                        format_number(size.today.value), nodes_text(count), nodes, count, exponent,
                        nodes_text(fewer));
    }
  }
  return {rate, "extrapolated", how};
}

Scaling::Rate Scaling::today(std::int64_t nodes) const {
  Rate rate = synthetic(nodes);
  const auto distance = [&](const auto& size) {
    return std::isnan(size.second.observed) ? HUGE_VAL : std::abs(std::log(ratio(size.first, nodes)));
  };
  const auto& [count, size] = *std::ranges::min_element(sizes_, {}, distance);
  if (std::isnan(size.observed)) return rate;
  const double factor = size.observed / size.today.value;
  rate.samples_per_s = rate.samples_per_s * factor;
  if (count == nodes)
    return {rate.samples_per_s, "observed",
            "as you observed on " + nodes_text(nodes) + ", with the run's relative range"};
  return {rate.samples_per_s, "extrapolated",
          fmt::format("{}; x {:.3g}, your observed rate over the measured one on {}", rate.how, factor,
                      nodes_text(count))};
}

Scaling::Rate Scaling::without_stall(std::int64_t nodes) const {
  const std::int64_t count = nearest(nodes).nodes();
  const Size& size = sizes_.at(count);
  const auto differs = [](const auto& entry) {
    return std::abs(entry.second.today.value / entry.second.observed - 1) >
               attribution::threshold::kReproduced ||
           entry.second.observed > threshold::kAboveNoStall * entry.second.no_stall.value;
  };
  if (std::ranges::any_of(sizes_, differs))
    return {{},
            "unknown",
            "the run does not reproduce your observed rate, so it cannot say how much of your job is stall"};
  return {size.no_stall * ratio(nodes, count), count == nodes ? "modelled" : "extrapolated",
          fmt::format("{} samples/s on {} if the GPUs never wait{}", format_number(size.no_stall.value),
                      nodes_text(count), count == nodes ? "" : fmt::format(" x {} / {}", nodes, count))};
}

const Scaling::Rate& Scaling::rate(std::int64_t nodes, bool stalled) const {
  const auto [entry, is_new] = known_.try_emplace({nodes, stalled});
  if (is_new) entry->second = stalled ? today(nodes) : without_stall(nodes);
  return entry->second;
}

double Scaling::nodes_for(double wanted, bool stalled, double Estimate::*end) const {
  const auto enough = [&](std::int64_t nodes) { return rate(nodes, stalled).samples_per_s.*end >= wanted; };
  // The rate can fall again with more nodes, so the search climbs, and stops at every measured count.
  std::int64_t too_few = 0;
  for (std::int64_t nodes = 1; nodes <= kMostNodes;) {
    if (enough(nodes)) {
      while (nodes - too_few > 1) (enough((too_few + nodes) / 2) ? nodes : too_few) = (too_few + nodes) / 2;
      return static_cast<double>(nodes);
    }
    too_few = nodes;
    const auto next = sizes_.upper_bound(nodes);
    nodes = std::min(nodes + (nodes + 1) / 2, next == sizes_.end() ? kMostNodes + 1 : next->first);
  }
  return NAN;
}

}  // namespace stallmap::plan

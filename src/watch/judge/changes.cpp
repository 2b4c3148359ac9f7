#include "watch/judge/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "record/diagnosis.hpp"
#include "watch/judge/blocked.hpp"
#include "watch/judge/thresholds.hpp"

namespace stallmap::watch {
namespace {

using record::Resource;
/// A cost by each window's first step.
using Series = std::map<std::int64_t, double>;

struct Shift {
  std::int64_t step = 0;
  double before = 0;
  double after = 0;
};

/// The place that parts the series best into two levels, if nearly all windows keep to their side.
std::optional<Shift> shift_in(const Series& series, std::int64_t span, double line, double least) {
  const std::vector<double> values = base::each(series, &Series::value_type::second);
  const auto count = static_cast<std::size_t>(
      std::max(watch_threshold::kLeastWindows, watch_threshold::kLeastStepsSince / span));
  if (values.size() < 2 * count) return std::nullopt;
  // Cutting off the extremes keeps one long pause from drawing the place to itself.
  const double low = base::percentile(values, 0.03);
  const double high = base::percentile(values, 0.97);
  std::vector<double> sums{0};
  for (const double value : values) sums.push_back(sums.back() + std::clamp(value, low, high));
  const auto whole = static_cast<double>(values.size());
  std::size_t best = 0;
  double most = 0;
  for (std::size_t at = 1; at < values.size(); ++at) {
    const auto left = static_cast<double>(at);
    const double gap = sums[at] / left - (sums.back() - sums[at]) / (whole - left);
    if (const double score = gap * gap * left * (whole - left); score > most) {
      most = score;
      best = at;
    }
  }
  if (best < count || values.size() - best < count) return std::nullopt;
  const std::vector<double> before(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(best));
  const std::vector<double> after(values.begin() + static_cast<std::ptrdiff_t>(best), values.end());
  const Shift shift{std::next(series.begin(), static_cast<std::ptrdiff_t>(best))->first,
                    base::low_median(before), base::low_median(after)};
  const auto [lesser, greater] = std::minmax(shift.before, shift.after);
  const bool rose = shift.after > shift.before;
  const double middle = (lesser + greater) / 2;
  const bool steady = base::percentile(rose ? before : after, watch_threshold::kSteadyChange) < middle &&
                      base::percentile(rose ? after : before, 1 - watch_threshold::kSteadyChange) > middle;
  return steady && greater > line * lesser && greater - lesser > least ? std::optional(shift) : std::nullopt;
}

/// For a step with the rank's usual batches.
double cost_of(Resource cause, const Costs& window, const Costs& usual, const Blocked& blocked,
               double workers) {
  const double size = window.elements > 0 ? usual.elements / window.elements : 1;
  switch (cause) {
    case Resource::storage:
      return window.blocked_seconds * blocked.storage / workers;
    case Resource::loader:
      return window.blocked_seconds * (1 - blocked.storage) / workers;
    case Resource::cpu:
      return (window.prep_cpu_seconds + window.prep_queue_seconds) / workers + window.cpu_wait_seconds;
    case Resource::host:
      return window.host_seconds + window.gc_seconds;
    case Resource::gpu:
      return window.compute_seconds * size;
    default:
      return window.reduce_wait_seconds;
  }
}

/// Hosts that changed the same way at about the same step are one change.
void add_shifts(Resource cause, const std::map<std::string, Shift>& shifts, std::size_t hosts,
                std::int64_t span, std::vector<TrendRow>& changes) {
  std::vector<std::pair<std::string, Shift>> left(shifts.begin(), shifts.end());
  std::ranges::stable_sort(left, std::greater(), [](const auto& entry) {
    return std::abs(entry.second.after - entry.second.before);
  });
  for (int told = 0; told < 3 && !left.empty(); ++told) {
    const Shift first = left.front().second;
    std::vector<std::string> named;
    std::erase_if(left, [&](const auto& entry) {
      const bool alike =
          (entry.second.after > entry.second.before) == (first.after > first.before) &&
          std::abs(entry.second.step - first.step) <= 2 * span + watch_threshold::kLeastStepsSince;
      if (alike) named.push_back(entry.first);
      return alike;
    });
    std::ranges::sort(named);
    changes.push_back({.step = first.step,
                       .cause = name_of(cause),
                       .hosts = 2 * named.size() > hosts ? "" : base::join(named, ","),
                       .before_seconds = first.before,
                       .after_seconds = first.after});
  }
}

/// Whether a rank's sums alone tell that cost from its waits for other ranks.
bool shows(const Costs& sum, Resource cause) {
  if (cause == Resource::network) return sum.opaque_collectives == 0 && sum.exchanges == 0;
  return cause != Resource::gpu || sum.opaque_collectives == 0;
}

}  // namespace

std::vector<TrendRow> find_changes(const History& history, const std::vector<TrainerRow>& trainers) {
  if (history.ranks.empty()) return {};
  std::vector<Costs> sums;
  std::vector<std::pair<const TrainerRow*, const std::vector<WindowRow>*>> ranks;
  for (const TrainerRow& trainer : trainers) {
    const auto own = history.ranks.find(trainer.rank);
    if (own == history.ranks.end()) continue;
    ranks.emplace_back(&trainer, &own->second);
    sums.push_back(sum_of(own->second));
  }
  const std::vector<Blocked> blocked = blocked_in(sums);
  const std::vector<WindowRow>& first = history.ranks.begin()->second;
  const std::int64_t span = first.front().span;
  const double least =
      watch_threshold::kMaterialChange * base::low_median(base::each(first, &Costs::step_seconds));

  std::vector<TrendRow> changes;
  for (const Resource cause :
       {Resource::storage, Resource::cpu, Resource::network, Resource::gpu, Resource::host, Resource::loader}) {
    // A host is as slow as its slowest rank. The transfer is the least wait of any rank.
    std::map<std::string, Series> hosts;
    for (std::size_t at = 0; at < ranks.size(); ++at) {
      const auto& [trainer, windows] = ranks[at];
      if (!shows(sums[at], cause)) continue;
      const Costs usual{.elements = base::mean(base::each(*windows, &Costs::elements))};
      Series& series = hosts[cause == Resource::network ? "" : trainer->host];
      for (const WindowRow& window : *windows) {
        const double cost = cost_of(cause, window, usual, blocked[at],
                                    static_cast<double>(std::max<std::int64_t>(trainer->num_workers, 1)));
        double& kept = series.try_emplace(window.first_step, cost).first->second;
        kept = cause == Resource::network ? std::min(kept, cost) : std::max(kept, cost);
      }
    }
    std::map<std::string, Shift> shifts;
    const double line = cause == Resource::gpu ? watch_threshold::kDeviceChange : watch_threshold::kChange;
    for (const auto& [host, series] : hosts) {
      if (const auto shift = shift_in(series, span, line, cause == Resource::gpu ? least / 2 : least))
        shifts[host] = *shift;
    }
    add_shifts(cause, shifts, hosts.size(), span, changes);
  }
  std::ranges::stable_sort(changes, {}, &TrendRow::step);
  return changes;
}

record::Finding change_finding(const TrendRow& change, bool on_gpus) {
  using record::Part;
  const std::map<std::string, std::pair<const char*, Part>> kinds{
      {"storage", {"storage", Part::storage}},
      {"cpu", {"CPU prep", Part::cpu}},
      {"network", {"the all-reduce", Part::network}},
      {"gpu", {on_gpus ? "the GPU" : "compute", on_gpus ? Part::gpu : Part::cpu}},
      {"host", {"the training loop", Part::settings}},
      {"loader", {"the loader", Part::data}}};
  const auto& [noun, part] = kinds.at(change.cause);
  const auto [lesser, greater] = std::minmax(change.before_seconds, change.after_seconds);
  const bool slower = change.after_seconds > change.before_seconds;
  const std::vector<std::string> hosts =
      change.hosts.empty() ? std::vector<std::string>{} : base::split(change.hosts, ',');
  const auto time = [](double seconds) { return base::format_duration(base::Seconds(seconds)); };
  const std::string step =
      change.step < 100 ? std::to_string(change.step) : base::format_number(static_cast<double>(change.step));
  return {.kind = slower ? "slowed_down" : "sped_up",
          .severity = slower ? record::Severity::warn : record::Severity::info,
          .text = fmt::format("Since step {}, {}{} has been {} {}: {} for each step, where it took {}.", step,
                              noun, hosts.empty() ? "" : " on " + base::host_list(hosts),
                              greater < 100 * lesser ? fmt::format("{:.1f} times", greater / lesser) : "far",
                              slower ? "slower" : "faster", time(change.after_seconds),
                              time(change.before_seconds)),
          .hosts = slower ? hosts : std::vector<std::string>{},
          .part = part,
          .scope = slower && !hosts.empty() ? record::Scope::host : record::Scope::job,
          .figures = {{"step", static_cast<double>(change.step)},
                      {"before_seconds", change.before_seconds},
                      {"after_seconds", change.after_seconds}}};
}

}  // namespace stallmap::watch

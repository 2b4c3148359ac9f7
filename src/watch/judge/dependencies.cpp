#include "watch/judge/dependencies.hpp"

#include <algorithm>

#include "base/host_list.hpp"
#include "watch/judge/thresholds.hpp"

namespace stallmap::watch {
namespace {

using attribution::ExchangeRow;

/// A later stage knows its batch by what it is sent. An expert's work grows with the tokens that it gets.
double size_of(const Costs& costs, std::span<const ExchangeRow> exchanges) {
  double received = 0;
  double routed = 0;
  for (const ExchangeRow& row : exchanges) {
    if (row.operation == "recv") received += static_cast<double>(row.bytes);
    if (row.operation == "all_to_all") routed += static_cast<double>(row.bytes);
  }
  const double size = received > 0 ? received : costs.elements;
  return routed > 0 ? std::max(size, 1.0) * routed : size;
}

}  // namespace

Dependencies::Dependencies(const record::RunRecord& record, const std::vector<TrainerRow>& trainers,
                           std::vector<std::vector<Costs>>& steps, std::vector<std::int64_t>& numbers)
    : rows(record::stored_rows<ExchangeRow>(record, kJobProbe, "exchanges")), sizes(trainers.size()) {
  for (const ExchangeRow& row : rows) {
    if (!std::isfinite(row.posted_at + row.posted_compute + row.wait_from + row.wait_until +
                       row.waited_compute))
      throw std::runtime_error("/probes/job/exchanges has impossible times");
  }
  for (const GroupRow& group : record::stored_rows<GroupRow>(record, kJobProbe, "process_groups"))
    groups.add(group.name, base::expand_ranks(group.ranks));
  const auto key = [](const ExchangeRow& row) { return std::pair(row.rank, row.step); };
  std::ranges::stable_sort(rows, {}, key);

  std::vector<std::vector<Costs>> kept(steps.size());
  std::vector<std::int64_t> kept_numbers;
  std::size_t recorded = 0;
  for (std::size_t step = 0; step < numbers.size(); ++step) {
    std::vector<attribution::RankStep> ranks;
    bool evaluates = false;
    for (std::size_t place = 0; place < trainers.size(); ++place) {
      const Costs& costs = steps[place][step];
      const std::pair wanted(trainers[place].rank, numbers[step]);
      ranks.push_back({.rank = trainers[place].rank,
                       .exchanges = std::span(std::ranges::lower_bound(rows, wanted, {}, key),
                                              std::ranges::upper_bound(rows, wanted, {}, key)),
                       .seconds = costs.step_seconds,
                       .compute = costs.compute_seconds});
      evaluates = evaluates || costs.evaluation_seconds > 0;
    }
    if (evaluates || std::ranges::any_of(ranks, [](const auto& own) { return own.exchanges.empty(); }))
      continue;
    ++recorded;
    std::optional<attribution::ScheduledStep> own = attribution::link_step(ranks, groups);
    if (!own) continue;
    linked.push_back(std::move(*own));
    kept_numbers.push_back(numbers[step]);
    for (std::size_t place = 0; place < trainers.size(); ++place) {
      kept[place].push_back(steps[place][step]);
      sizes[place].push_back(size_of(steps[place][step], ranks[place].exchanges));
    }
    sample = std::move(ranks);
  }
  if (linked.size() < std::min<std::size_t>(numbers.size(), 3) ||
      static_cast<double>(linked.size()) <= watch_threshold::kMostSteps * static_cast<double>(recorded)) {
    linked.clear();
    return;
  }
  steps = std::move(kept);
  numbers = std::move(kept_numbers);
}

}  // namespace stallmap::watch

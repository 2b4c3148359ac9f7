#include "watch/judge/causes.hpp"

#include <algorithm>
#include <set>

#include "watch/judge/evidence.hpp"

namespace stallmap::watch {

std::vector<CauseRow> causes_over_time(const History& history, const std::vector<int>& first, bool on_gpus) {
  using record::Resource;
  constexpr std::size_t kShownRanks = 8;
  std::set<std::int64_t> chosen(first.begin(),
                                first.begin() + std::min<std::ptrdiff_t>(std::ssize(first), kShownRanks / 2));
  const std::size_t stride = base::divide_up(history.ranks.size(), kShownRanks);
  std::vector<Costs> sums;
  for (const auto& [rank, windows] : history.ranks) {
    if (sums.size() % stride == 0 && chosen.size() < kShownRanks) chosen.insert(rank);
    sums.push_back(sum_of(windows));
  }
  const std::vector<Blocked> blocked = blocked_in(sums);
  std::vector<CauseRow> rows;
  std::size_t place = 0;
  for (const auto& [rank, windows] : history.ranks) {
    for (std::size_t at = 0; at < windows.size() && chosen.contains(rank); ++at) {
      const WindowRow& window = windows[at];
      double compute = window.compute_seconds;
      const record::ByResource<double> delays = job_step(window, blocked[place], on_gpus, compute).delays();
      rows.push_back({.rank = rank,
                      .first_step = window.first_step,
                      .steps = window.steps,
                      .compute = compute,
                      .storage = delays[Resource::storage],
                      .cpu = delays[Resource::cpu],
                      .loader = delays[Resource::loader],
                      .host = delays[Resource::host],
                      .checkpoint = delays[Resource::checkpoint],
                      .collectives = window.reduce_wait_seconds + window.early_wait_seconds,
                      .apart = window.evaluation_seconds + window.compile_seconds,
                      .unseen = window.unseen_seconds});
    }
    ++place;
  }
  return rows;
}

}  // namespace stallmap::watch

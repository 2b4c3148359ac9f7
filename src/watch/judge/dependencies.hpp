#pragma once

#include "attribution/schedule/linking.hpp"
#include "attribution/uneven_work.hpp"
#include "record/record.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {

/// The steps of a job with pipeline stages, tensor groups or experts, with what each wait in them was for.
struct Dependencies {
  /// Of the `steps` of these ranks, which have those `numbers`, it leaves the ones whose calls match up. If too
  /// few do, it leaves them all, and has no `linked` ones.
  Dependencies(const record::RunRecord& record, const std::vector<TrainerRow>& trainers,
               std::vector<std::vector<Costs>>& steps, std::vector<std::int64_t>& numbers);
  Dependencies(const Dependencies&) = delete;
  Dependencies& operator=(const Dependencies&) = delete;
  ~Dependencies() = default;

  std::vector<attribution::ExchangeRow> rows;
  attribution::Groups groups;
  std::vector<attribution::ScheduledStep> linked;
  std::vector<attribution::RankStep> sample;
  attribution::ByRankAndStep sizes;
};

}  // namespace stallmap::watch

#include "attribution/explorer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "attribution/attribution.hpp"
#include "attribution/judge/repair.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/error.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

/// Under shuffled epochs the page cache evicts files before their turn comes. Mohan et al. measured hit rates
/// of 15% and 47% with room for 35% and 65%; the square is just under both.
double page_cache_hits(double room) {
  return room * room;
}

}  // namespace

Explorer explorer_for(const record::RunRecord& record, std::optional<Evidence> evidence,
                      record::Diagnosis& diagnosis, const std::string& subject, const std::string& purpose) {
  if (evidence && !diagnosis.verdict) {
    attribute(*evidence, diagnosis);
    check_against_observed(record.settings, diagnosis);
  }
  if (evidence && !diagnosis.what_if.empty()) return Explorer(std::move(*evidence));
  throw base::UsageError(fmt::format(
      "{} cannot support {}. {}", subject, purpose,
      diagnosis.verdict
          ? std::string(base::trim(diagnosis.verdict->text + " " + diagnosis.verdict->advice))
          : fmt::format("That needs a timeline of training steps, and these results of {} have none.",
                        record.command)));
}

Explorer::Explorer(Evidence evidence) : evidence_(std::move(evidence)) {
  const auto meeting = meeting_of(evidence_.timeline);
  step_ = breakdown_of(evidence_, *meeting);
  model_ = fit_model(evidence_, meeting, step_);
}

Prediction Explorer::never_waiting() const {
  const double best = timeline().job_rate(step_.busy);
  // The slowest rank's steps with the GPU alone.
  const double worst =
      timeline().job_rate(evidence_.ladder ? evidence_.ladder->gpu_step : step_.slowest_gpu + step_.unseen);
  return {.samples_per_s = best, .low = std::min(best, worst), .high = best};
}

ScenarioRow Explorer::row(const std::string& name, double factor, const Scenario& scenario) const {
  Scale expected;
  for (const Resource resource : record::kResources)
    expected = with_faster(evidence_, resource, scenario.factors[resource].value_or(1), expected);
  if (scenario.workers) {
    if (!timeline().job || !timeline().job->has_data_loader)
      throw base::UsageError(
          "--workers: these results are not of a DataLoader; make them with run --workers, or with watch");
    expected.job.workers = static_cast<std::size_t>(*scenario.workers);
    expected.job.without_workers = *scenario.workers == 0;
  }
  std::vector<std::string> mended = scenario.repaired;
  mended.insert(mended.end(), scenario.excluded.begin(), scenario.excluded.end());
  std::vector<std::string> hosts;
  for (const record::NodeRow& node : timeline().nodes) hosts.push_back(node.host);
  for (const std::string& host : mended) {
    if (std::ranges::count(hosts, host) == 0)
      throw base::UsageError(
          fmt::format("{} is not among the job's nodes, which are {}", host, base::host_list(hosts)));
  }
  if (!mended.empty()) expected = repaired(evidence_, model_.queues, mended, expected);
  const double left = scenario.excluded.empty() ? 1 : exclude(scenario.excluded, expected);
  Scale best = expected;
  expected.cached = page_cache_hits(scenario.cached.value_or(0));
  best.cached = scenario.cached.value_or(0);
  Scale worst = expected;
  // Storage that the nodes share has more for each of fewer.
  best[Resource::storage] *= left;
  double growth = static_cast<double>(scenario.nodes.value_or(std::ssize(timeline().nodes))) /
                  static_cast<double>(timeline().nodes.size());
  if (growth != 1) {
    if (const std::string why = why_not_resizable(); !why.empty()) throw base::UsageError("--nodes: " + why);
    resize(evidence_.ladder.value(), growth, worst, expected, best);
  }
  if (!scenario.nodes) growth = left;
  const Prediction middle = predict(evidence_, model_, expected);
  const Prediction one = predict(evidence_, model_, worst);
  const Prediction other = predict(evidence_, model_, best);
  return {.resource = name,
          .factor = factor,
          .samples_per_s = growth * middle.samples_per_s,
          .low = growth * std::min({one.low, other.low, middle.low}),
          .high = growth * std::max({one.high, other.high, middle.high}),
          .next_limiter = name_of(limiter_of(model_.queues, expected)),
          .extrapolated = growth != 1 ? 1 : 0};
}

std::vector<LeastRow> Explorer::least() const {
  std::vector<LeastRow> rows;
  const auto add = [&](Resource resource) {
    const auto with = [&](double exponent) {
      return with_faster(evidence_, resource, std::pow(1000.0, exponent));
    };
    const double exponent = first_enough(resource, with);
    if (exponent == 0 && !is_hardware(resource)) return;
    rows.push_back({.resource = name_of(resource),
                    .factor = std::pow(1000.0, exponent),
                    .samples_per_s = std::isnan(exponent) ? NAN : rate(with(exponent))});
  };
  for (const Resource cause : record::causes(timeline().job.has_value())) {
    const bool hidden = hides_loader(timeline()) && (cause == Resource::storage || cause == Resource::cpu);
    if (cause != Resource::gpu && !hidden) add(cause);
  }
  const Scale alike = Scale().without(Resource::gpu);
  rows.push_back({.resource = "gpu", .factor = step_.slowest_gpu / step_.busy, .samples_per_s = rate(alike)});
  if (hides_loader(timeline())) return rows;
  const auto with_hits = [](double hits) {
    Scale scale;
    scale.cached = hits;
    return scale;
  };
  const double hits = first_enough(Resource::storage, with_hits);
  rows.push_back({.resource = "ideal_cache", .factor = hits, .samples_per_s = rate(with_hits(hits))});
  rows.push_back(
      {.resource = "page_cache", .factor = std::sqrt(hits), .samples_per_s = rows.back().samples_per_s});
  return rows;
}

double Explorer::rate(const Scale& scale) const {
  return std::isnan(scale.cached + scale[Resource::storage] + scale[Resource::cpu] + scale[Resource::network])
             ? NAN
             : predict(evidence_, model_, scale).samples_per_s;
}

/// The least setting from 0 to 1 that removes the stall; NaN if none does.
double Explorer::first_enough(Resource resource, const std::function<Scale(double)>& with) const {
  const double target =
      threshold::kNoStall * model_.queues.step_seconds(Scale().only(resource).without(resource));
  const auto enough = [&](double setting) {
    return model_.queues.step_seconds(with(setting).only(resource)) <= target;
  };
  if (enough(0)) return 0;
  if (!enough(1)) return NAN;
  double low = 0;
  double high = 1;
  for (int round = 0; round < 12; ++round) (enough((low + high) / 2) ? high : low) = (low + high) / 2;
  return high;
}

double Explorer::exclude(const std::vector<std::string>& hosts, Scale& expected) const {
  const auto ranks = static_cast<double>(timeline().ranks.size());
  const auto left =
      static_cast<double>(std::ranges::count_if(timeline().ranks, [&](const record::RankRow& rank) {
        return std::ranges::count(hosts, rank.host) == 0;
      }));
  if (left == 0) throw base::UsageError("--exclude leaves no node");
  // What a ring sends over a link.
  expected[Resource::network] *= (left - 1) / left / ((ranks - 1) / ranks);
  return left / ranks;
}

/// A ring's traffic on a link hardly grows with the job, but its latency does. Storage is each node's own at
/// best, and at worst is one server that was already at its limit.
void Explorer::resize(const Ladder& ladder, double growth, Scale& worst, Scale& expected, Scale& best) const {
  const auto before = static_cast<double>(timeline().ranks.size());
  const double after = before * growth;
  const double latency = std::fmin(ladder.latency_share, 1);
  const double traffic = (1 - latency) * ((after - 1) / after) / ((before - 1) / before);
  const double ring = traffic + latency * (after - 1) / (before - 1);
  worst[Resource::network] *= ring;
  expected[Resource::network] *= ring;
  best[Resource::network] *= traffic + latency * std::log2(after) / std::log2(before);
  // A local file system can lie on shared block storage, so it moves only the expected figure.
  (growth > 1 ? worst : best)[Resource::storage] *= growth;
  if (growth > 1 && !ladder.local_storage) expected[Resource::storage] *= growth;
}

std::string Explorer::why_not_resizable() const {
  if (timeline().nodes.size() < 2)
    return "this run was on one node, so it measured no network between nodes; run on two or more";
  if (!evidence_.ladder)
    return "the steps alone do not say how the network and the storage scale; measure at that size";
  if (!evidence_.ladder->rings_over_all || timeline().checkpoints.per_step > 0)
    return "nothing here says how all-to-alls, groups or checkpoints scale; run at that size, or without them";
  return "";
}

}  // namespace stallmap::attribution

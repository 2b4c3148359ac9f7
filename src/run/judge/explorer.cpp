#include "run/judge/explorer.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

using record::Resource;

/// Under shuffled epochs the page cache evicts files before their turn comes. Mohan et al. measured hit rates
/// of 15% and 47% with room for 35% and 65%; the square is just under both.
double page_cache_hits(double room) {
  return room * room;
}

}  // namespace

Explorer::Explorer(const record::RunRecord& record)
    : evidence_(record),
      ladder_(ladder_times(evidence_)),
      model_(fit_model(evidence_, ladder_, time_shares(evidence_, ladder_))) {}

attribution::ScenarioRow Explorer::row(const std::string& name, double factor, const Scenario& scenario) const {
  attribution::Scale expected;
  for (const Resource resource : record::kResources)
    expected[resource] = 1 / scenario.factors[resource].value_or(1);
  attribution::Scale best = expected;
  expected.cached = page_cache_hits(scenario.cached.value_or(0));
  best.cached = scenario.cached.value_or(0);
  attribution::Scale worst = expected;
  const double growth = static_cast<double>(scenario.nodes.value_or(std::ssize(evidence_.nodes))) /
                        static_cast<double>(evidence_.nodes.size());
  if (growth != 1) resize(growth, worst, expected, best);
  const Prediction middle = predict(evidence_, model_, expected);
  const Prediction one = predict(evidence_, model_, worst);
  const Prediction other = predict(evidence_, model_, best);
  return {name,
          factor,
          growth * middle.samples_per_s,
          growth * std::min({one.low, other.low, middle.low}),
          growth * std::max({one.high, other.high, middle.high}),
          name_of(limiter_of(model_.queues, expected)),
          growth != 1 ? 1 : 0};
}

std::vector<attribution::LeastRow> Explorer::least() const {
  std::vector<attribution::LeastRow> rows;
  for (const Resource resource : {Resource::storage, Resource::cpu, Resource::network}) {
    const auto with = [&](double exponent) {
      return attribution::Scale().times(resource, std::pow(1000.0, -exponent));
    };
    const double exponent = first_enough(resource, with);
    rows.push_back({name_of(resource), std::pow(1000.0, exponent), rate(with(exponent))});
  }
  const attribution::Scale alike = attribution::Scale().without(Resource::gpu);
  rows.push_back({"gpu", ladder_.slowest_gpu / ladder_.busy, rate(alike)});
  const auto with_hits = [](double hits) {
    attribution::Scale scale;
    scale.cached = hits;
    return scale;
  };
  const double hits = first_enough(Resource::storage, with_hits);
  rows.push_back({"ideal_cache", hits, rate(with_hits(hits))});
  rows.push_back({"page_cache", std::sqrt(hits), rows.back().samples_per_s});
  return rows;
}

double Explorer::rate(const attribution::Scale& scale) const {
  return std::isnan(scale.cached + scale[Resource::storage] + scale[Resource::cpu] + scale[Resource::network])
             ? NAN
             : predict(evidence_, model_, scale).samples_per_s;
}

/// The least setting from 0 to 1 that removes the stall; NaN if none does.
double Explorer::first_enough(Resource resource, const std::function<attribution::Scale(double)>& with) const {
  const double target =
      1.02 * model_.queues.step_seconds(attribution::Scale().only(resource).without(resource));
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

/// A ring's traffic on a link hardly grows with the job, but its latency does. Storage is each node's own at
/// best, and at worst is one server that was already at its limit.
void Explorer::resize(double growth, attribution::Scale& worst, attribution::Scale& expected,
                      attribution::Scale& best) const {
  if (const std::string why = why_not_resizable(); !why.empty()) throw base::UsageError("--nodes: " + why);
  const auto before = static_cast<double>(evidence_.ranks.size());
  const double after = before * growth;
  const double latency = std::fmin(evidence_.latency_share(), 1);
  const double traffic = (1 - latency) * ((after - 1) / after) / ((before - 1) / before);
  const double ring = traffic + latency * (after - 1) / (before - 1);
  worst[Resource::network] *= ring;
  expected[Resource::network] *= ring;
  best[Resource::network] *= traffic + latency * std::log2(after) / std::log2(before);
  const record::ProbeRecord* data = evidence_.record->find_probe(workload::kDataProbe);
  constexpr std::array kLocal{"ext4", "xfs", "btrfs", "zfs", "tmpfs"};
  const bool local =
      data != nullptr &&
      std::find(kLocal.begin(), kLocal.end(), record::text_of(data->parameters, "file_system")) != kLocal.end();
  // A local file system can lie on shared block storage, so it moves only the expected figure.
  (growth > 1 ? worst : best)[Resource::storage] *= growth;
  if (growth > 1 && !local) expected[Resource::storage] *= growth;
}

std::string Explorer::why_not_resizable() const {
  if (evidence_.nodes.size() < 2)
    return "this run was on one node, so it measured no network between nodes; run on two or more";
  if (evidence_.parameter(run_probe::kNetwork, "rings_over_all") == 0 || evidence_.checkpoints.per_step > 0)
    return "nothing here says how all-to-alls, groups or checkpoints scale; run at that size, or without them";
  return "";
}

}  // namespace stallmap::run

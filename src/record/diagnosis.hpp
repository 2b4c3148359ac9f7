#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "record/finding.hpp"
#include "record/record.hpp"

// The conclusions drawn from a run record. A number that is not known is NaN.
namespace stallmap::record {

/// What can stall a step. The last four are no hardware, and only a real job has them.
enum class Resource {
  storage,
  cpu,
  network,
  gpu,
  checkpoint,
  host,       ///< the training process itself: launches, Python, garbage collection
  imbalance,  ///< the work is uneven, and no part is slow
  loader,     ///< a wait for data that the evidence puts down to neither storage nor the CPU
};
inline constexpr std::array kResources{Resource::storage, Resource::cpu, Resource::network, Resource::gpu};
inline constexpr std::array kCauses{Resource::storage,   Resource::cpu,        Resource::network,
                                    Resource::gpu,       Resource::checkpoint, Resource::host,
                                    Resource::imbalance, Resource::loader};

inline bool is_hardware(Resource resource) {
  return resource <= Resource::gpu;
}

inline std::span<const Resource> causes(bool of_real_job) {
  return std::span(kCauses).first(of_real_job ? kCauses.size() : kResources.size());
}

inline std::string name_of(Resource resource) {
  constexpr std::array kNames{"storage", "cpu", "network", "gpu", "checkpoint", "host", "imbalance", "loader"};
  return kNames.at(static_cast<std::size_t>(resource));
}

template <class Value>
struct ByResource {
  std::array<Value, kCauses.size()> values{};

  Value& operator[](Resource resource) { return values.at(static_cast<std::size_t>(resource)); }
  const Value& operator[](Resource resource) const { return values.at(static_cast<std::size_t>(resource)); }
};

/// A stage's rate when it runs alone: the number of ranks times the slowest rank's rate.
struct StageRate {
  base::SamplesPerSecond samples_per_s = NAN;
  bool at_least = false;       ///< the stage was held back, and could go faster
  std::string slowest_host{};  ///< empty unless it is clearly slower than the other hosts
  double slowest_to_median = NAN;
};

struct TimeShare {
  double busy = 0;
  ByResource<double> stall;
  bool of_real_job = false;
  double unseen = 0;  ///< published only for a real job
};

struct Limit {
  std::optional<Resource> limiter;  ///< none: inconclusive
  std::vector<std::string> hosts;   ///< empty when the nodes are alike
  std::vector<int> ranks{};         ///< the culprits on those hosts, where a real job shows them

  /// A trace need not say which host a rank was on.
  [[nodiscard]] bool names_any() const { return !hosts.empty() || !ranks.empty(); }
};

inline std::string name_of(const Limit& limit) {
  return limit.limiter ? name_of(*limit.limiter) : "inconclusive";
}

struct Verdict {
  Limit limit;
  std::vector<Limit> also;
  std::string text;
  std::string property{};  ///< what of the limiter binds, such as "latency"; empty if that is not known
  std::string detail{};    ///< what `text` has no room for, such as what a fix would gain
  std::string advice{};    ///< what to do before any remedy
};

struct Remedy {
  std::string cost;  ///< "free", "repair", "buy", or "none" where the advice is to do nothing
  std::string text;
  base::SamplesPerSecond samples_per_s = NAN;
  base::SamplesPerSecond low = NAN;
  base::SamplesPerSecond high = NAN;
  std::string setting{};  ///< what to change, such as "num_workers", if it has a name
  std::string value{};
};

struct SteadyState {
  Limit limit;
  base::SamplesPerSecond samples_per_s = NAN;
};

struct WhatIf {
  Resource resource = Resource::storage;
  double factor = 1;
  base::SamplesPerSecond samples_per_s = NAN;
  base::SamplesPerSecond low = NAN;
  base::SamplesPerSecond high = NAN;
  Resource next_limiter = Resource::gpu;
};

/// How long the other ranks waited because a rank of this host came to the all-reduce last.
struct Blame {
  std::string host;
  Resource cause = Resource::storage;
  std::int64_t steps = 0;
  double seconds_per_step = 0;
};

struct Diagnosis {
  ByResource<StageRate> alone;  ///< F, P, N and G
  base::SamplesPerSecond end_to_end = NAN;
  double cached_fraction = NAN;
  std::string read_method;
  std::string gpu_bound;  ///< "memory" or "arithmetic", if a real GPU is the limiter
  std::optional<TimeShare> time_share;
  std::optional<Verdict> verdict;
  std::optional<SteadyState> steady_state;
  std::vector<WhatIf> what_if;
  std::vector<Remedy> remedies;
  std::vector<Blame> blame;
  /// The leading sentence of a command that has no verdict.
  std::string headline;
  /// What to do. A judge leaves it empty where the findings or the remedies say it.
  std::string next_step;
  /// What the headline has no room for.
  std::string detail;
  /// Such a command's results. Each becomes /diagnosis/NAME in the file, and a list under the JSON key NAME.
  std::map<std::string, Table> tables;
  /// Those of the tables that have one row or none, and so are an object or null in the JSON.
  std::set<std::string> single_rows;
  /// Detail for charts. It is stored like `tables`, but is too long for the JSON.
  std::map<std::string, Table> details;
  std::vector<Finding> findings;
  Attributes thresholds;

  /// One of `tables`; with no columns if there is none of that name.
  [[nodiscard]] const Table& table(const std::string& name) const {
    static const Table none;
    const auto found = tables.find(name);
    return found == tables.end() ? none : found->second;
  }
};

/// None if the diagnosis has no such table.
template <class Row>
std::vector<Row> rows_of(const Diagnosis& diagnosis, const std::string& table) {
  return from_table<Row>(diagnosis.table(table));
}

/// The name under which a resource's rate alone is published.
inline std::string stage_name(Resource resource) {
  constexpr std::array kNames{"fetch", "prep", "network", "gpu"};
  return kNames.at(static_cast<std::size_t>(resource));
}

}  // namespace stallmap::record

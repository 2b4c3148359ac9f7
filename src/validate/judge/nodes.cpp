#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

#include "record/outliers.hpp"
#include "record/record.hpp"
#include "validate/judge/signoff.hpp"
#include "validate/judge/thresholds.hpp"

namespace stallmap::validate {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
namespace name = validate_probe;

using LikeHosts = record::LikeParts<std::string>;

constexpr const char* kNoLikeNode = "it has no similar node to be compared with";

void check_cpus(Signoff& signoff, const std::vector<record::RankRow>& ranks) {
  std::vector<LikeHosts::Reading> rates;
  std::map<std::pair<std::string, double>, std::vector<int>> ranks_at;
  for (const auto& row : record::stored_rows<CpuRow>(*signoff.record, name::kCpu, "ranks")) {
    const std::string& host = ranks.at(static_cast<std::size_t>(row.rank)).host;
    rates.push_back({.id = host, .value = row.work_per_cpu_s, .like = signoff.models.at(host)});
    if (!std::isnan(row.work_per_cpu_s))
      ranks_at[{host, row.work_per_cpu_s}].push_back(static_cast<int>(row.rank));
  }
  for (const auto& entry : signoff.models)
    signoff.miss("cpu", entry.first, "", signoff.why_missing(name::kCpu));
  const LikeHosts hosts(record::Measure::rate, rates);
  for (const auto& [host, standing] : hosts.all()) {
    signoff.note("cpu", host, "", standing.judged() ? "" : kNoLikeNode);
    if (standing.below(1 - threshold::kCpuWarnOfLoss * signoff.losses.cpu))
      signoff.add("cpu", {.kind = "slow_cpu",
                          .severity = standing.below(1 - signoff.losses.cpu) ? Severity::fail : Severity::warn,
                          .text = fmt::format("The slowest CPU of {} has only {} of the speed of similar "
                                              "nodes'; check its clock, its power limit and its cooling.",
                                              host, base::format_ratio(standing.ratio)),
                          .hosts = {host},
                          .part = Part::cpu,
                          .scope = Scope::host,
                          .ranks = ranks_at.at({host, standing.value}),
                          .figures = {{"of_typical_ratio", standing.ratio}}});
  }
}

/// Against the best like node that also read alone. NaN if either did not.
double ratio_alone(const Signoff& signoff, const std::map<std::string, double>& rates,
                   const std::string& host) {
  double best = NAN;
  for (const auto& [other, rate] : rates) {
    if (other != host && signoff.models.at(other) == signoff.models.at(host)) best = std::fmax(best, rate);
  }
  return record::standing_against(record::Measure::rate, rates.contains(host) ? rates.at(host) : NAN, best)
      .ratio;
}

void check_storage(Signoff& signoff) {
  std::vector<LikeHosts::Reading> together;
  std::map<std::string, double> retests;
  bool cached = false;
  for (const auto& row : record::stored_rows<StorageRow>(*signoff.record, name::kStorage, "hosts")) {
    if (row.alone == 1) {
      retests[row.host] = row.bytes_per_s;
    } else {
      together.push_back({.id = row.host, .value = row.bytes_per_s, .like = signoff.models.at(row.host)});
    }
    cached = cached || row.cached_fraction > threshold::kMostCached;
  }
  const bool asked = !record::text_of(signoff.record->settings, "data").empty();
  for (const auto& entry : signoff.models)
    signoff.note("storage", entry.first, "",
                 cached ? "the page cache served the reads" : signoff.why_missing(name::kStorage), asked);
  if (cached) return;
  const LikeHosts hosts(record::Measure::rate, together);
  for (const auto& [host, standing] : hosts.all()) {
    signoff.note("storage", host, "", standing.judged() ? "" : kNoLikeNode);
    if (!standing.below(1 - signoff.losses.storage)) continue;
    // Nodes that share a server get unequal parts of it, so only a test alone counts.
    const double alone = ratio_alone(signoff, retests, host);
    if (alone >= 1 - signoff.losses.storage) continue;
    const bool retested = !std::isnan(alone);
    if (!retested) signoff.miss("storage", host, "", "it looks slow, and was not retested alone");
    std::map<std::string, double> figures{{"of_typical_ratio", standing.ratio}};
    if (retested) figures["alone_ratio"] = alone;
    signoff.add(
        "storage",
        {.kind = "slow_storage",
         .severity = retested ? Severity::fail : Severity::warn,
         .text = fmt::format(
             "{} reads at only {} of the speed of similar nodes{}.", host, base::format_ratio(standing.ratio),
             retested ? fmt::format(", and at {} of another's when each reads alone", base::format_ratio(alone))
                      : "; it was not retested alone"),
         .hosts = {host},
         .part = Part::storage,
         .scope = Scope::host,
         .figures = figures});
  }
}

}  // namespace

void check_nodes(Signoff& signoff) {
  const auto ranks = record::from_table<record::RankRow>(signoff.record->ranks);
  check_cpus(signoff, ranks);
  check_storage(signoff);
}

}  // namespace stallmap::validate

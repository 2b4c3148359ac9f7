#include "collectives/links/judge/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/host_pairs.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace stallmap::links {
namespace {

namespace word = link_word;
namespace threshold = link_threshold;

/// One direction of one host's link. A slow link is slow with every partner, and a victim only with the
/// culprit, so the best partner gives its rate.
struct Side {
  double rate = 0;
  double best = 0;  ///< of any single transfer
  std::vector<std::string> partners;
};
using Sides = std::map<std::string, Side>;

/// The upper median, so that slow hosts cannot set the standard until they are the majority.
double typical_rate(const Sides& sides) {
  std::vector<double> costs;
  for (const auto& entry : sides) costs.push_back(1 / entry.second.rate);
  return 1 / base::low_median(costs);
}

class RailJudge {
 public:
  RailJudge(const std::vector<PairRateRow>& pairs, const std::map<std::string, std::string>& nics)
      : pairs_(&pairs), nics_(&nics) {
    for (const PairRateRow& pair : pairs) {
      for (const auto& [side, partner] : {std::pair(&sides_[0][pair.source], &pair.target),
                                          std::pair(&sides_[1][pair.target], &pair.source)}) {
        side->rate = std::max(side->rate, pair.bytes_per_s);
        side->best = std::max(side->best, pair.best_bytes_per_s);
        side->partners.push_back(*partner);
      }
    }
    typical_ = std::max(typical_rate(sides_[0]), typical_rate(sides_[1]));
  }

  [[nodiscard]] double typical() const { return typical_; }

  RailVerdict judge(double standard, const std::set<std::string>& retested) {
    typical_ = standard;
    RailVerdict verdict;
    verdict.typical = typical_;
    std::set<std::string> hosts;
    for (std::size_t way = 0; way < 2; ++way) {
      for (const auto& [host, side] : sides_.at(way)) {
        hosts.insert(host);
        verdict.links.push_back({host, first().memory, first().rail, nic(host),
                                 way == 0 ? word::kSend : word::kReceive, std::ssize(side.partners), side.rate,
                                 side.rate / typical_});
      }
    }
    for (const std::string& host : hosts) add_slow_link(host, retested.contains(host), verdict.findings);
    add_slow_paths(verdict.findings);
    return verdict;
  }

 private:
  [[nodiscard]] const PairRateRow& first() const { return pairs_->front(); }
  [[nodiscard]] std::string nic(const std::string& host) const {
    return nics_->contains(host) ? nics_->at(host) : "";
  }
  [[nodiscard]] std::string where(const std::string& host) const {
    const std::string port = nic(host).empty() ? "" : " through " + nic(host);
    return first().memory.empty()
               ? port
               : fmt::format("{} from {} memory", port, first().memory == word::kGpu ? "GPU" : "host");
  }

  /// The side's share of the typical rate, if it is slow with two partners or more that are faster with others.
  [[nodiscard]] std::optional<double> shortfall(const std::string& host, std::size_t way) const {
    const auto own = sides_.at(way).find(host);
    if (own == sides_.at(way).end() || !(own->second.rate < threshold::kWarn * typical_)) return std::nullopt;
    const Side& side = own->second;
    const auto witnesses =
        std::count_if(side.partners.begin(), side.partners.end(), [&](const std::string& partner) {
          return side.rate < threshold::kWarn * sides_.at(1 - way).at(partner).rate;
        });
    // One fast transfer shows that the link can do it, and that noise or load held the others back.
    const bool never_fast = side.best < typical_;
    return side.partners.size() >= 2 && witnesses >= 1 &&
                   (never_fast || side.rate < threshold::kSlowPath * typical_)
               ? std::optional(side.rate / typical_)
               : std::nullopt;
  }

  void add_slow_link(const std::string& host, bool retested, std::vector<record::Finding>& findings) {
    const std::optional<double> send = shortfall(host, 0);
    const std::optional<double> receive = shortfall(host, 1);
    if (!send && !receive) return;
    if (send) named_[0].insert(host);
    if (receive) named_[1].insert(host);
    const double ratio = std::min(send.value_or(1), receive.value_or(1));
    // Scatter among the sound hosts must not pass for a fault.
    const bool certain = retested && ratio < threshold::kFail && 1 - ratio > 3 * scatter();
    findings.push_back(
        {"slow_link",
         certain ? record::Severity::fail : record::Severity::warn,
         fmt::format("{} {} at {}{}, with its best partner: {:.2f} of the usual {}.{}", host,
                     send && receive ? "sends and receives"
                     : send          ? "sends"
                                     : "receives",
                     base::format_rate(ratio * typical_), where(host), ratio, base::format_rate(typical_),
                     retested ? "" : " It was not retested alone, so a shared uplink could explain it."),
         {host},
         nic(host),
         send && receive ? "both"
         : send          ? word::kSend
                         : word::kReceive});
  }

  /// How far the median side is from the typical rate.
  [[nodiscard]] double scatter() const {
    std::vector<double> distances;
    for (const Sides& sides : sides_) {
      for (const auto& entry : sides) distances.push_back(std::abs(entry.second.rate / typical_ - 1));
    }
    return base::low_median(distances);
  }

  /// What a host that was named explains is not said again.
  void add_slow_paths(std::vector<record::Finding>& findings) const {
    constexpr std::size_t kMostNamed = 4;
    std::vector<std::pair<double, const PairRateRow*>> slow;
    for (const PairRateRow& pair : *pairs_) {
      const double expected =
          std::min(named_[0].contains(pair.source) ? sides_[0].at(pair.source).rate : typical_,
                   named_[1].contains(pair.target) ? sides_[1].at(pair.target).rate : typical_);
      // A pair that is the whole job shares nothing.
      const double least = pairs_->size() == 2 ? threshold::kFail : threshold::kSlowPath;
      if (pair.best_bytes_per_s < least * expected) slow.emplace_back(pair.bytes_per_s / expected, &pair);
    }
    std::stable_sort(slow.begin(), slow.end(),
                     [](const auto& one, const auto& other) { return one.first < other.first; });
    if (slow.size() > kMostNamed) {
      findings.push_back({"uneven_fabric",
                          record::Severity::warn,
                          fmt::format("{} of {} directed pairs{} are slow although their hosts are fast with "
                                      "others, down to {:.2f} of the usual rate. Pairs run at once, so "
                                      "oversubscribed uplinks or other jobs' traffic could explain it.",
                                      slow.size(), pairs_->size(), where(first().source), slow.front().first),
                          {},
                          nic(first().source)});
      return;
    }
    for (const auto& [ratio, pair] : slow) {
      const bool alone = sides_[0].at(pair->source).partners.size() < 2;
      findings.push_back(
          {"slow_path",
           record::Severity::warn,
           fmt::format(
               "From {} to {}{} the rate is {}, {:.2f} of the usual. {}", pair->source, pair->target,
               where(pair->source), base::format_rate(pair->bytes_per_s), ratio,
               alone ? "With no other partner, nothing can tell whose end is slow."
                     : "Neither host's link explains it; a switch on the way or other jobs' traffic could."),
           {pair->source, pair->target},
           nic(pair->source),
           word::kSend});
    }
  }

  const std::vector<PairRateRow>* pairs_;
  const std::map<std::string, std::string>* nics_;
  std::array<Sides, 2> sides_;  ///< sending, then receiving
  std::array<std::set<std::string>, 2> named_;
  double typical_ = NAN;
};

}  // namespace

std::vector<PairRateRow> pair_rates(const std::vector<TransferRow>& transfers, const std::string& memory,
                                    std::int64_t rail) {
  base::HostPairs places;
  std::vector<PairRateRow> pairs;
  for (const TransferRow& row : transfers) {
    const auto bytes = static_cast<double>(row.bytes);
    const PairRateRow pair{row.source,
                           row.target,
                           memory,
                           rail,
                           bytes / row.median_seconds,
                           bytes / row.least_seconds,
                           row.latency_seconds,
                           row.latency_p99_seconds};
    const std::size_t place = places.number(row.source, row.target);
    if (place == pairs.size()) pairs.push_back(pair);
    if (pair.bytes_per_s > pairs[place].bytes_per_s) pairs[place] = pair;
  }
  return pairs;
}

RailVerdict judge_rail(const std::vector<TransferRow>& transfers, const std::string& memory, std::int64_t rail,
                       const std::map<std::string, std::string>& nics) {
  if (transfers.empty()) return {};
  // Retests must not raise the standard for the hosts that had none.
  std::vector<TransferRow> together;
  std::set<std::string> retested;
  for (const TransferRow& row : transfers) {
    if (row.alone == 1) retested.insert(row.source);
    if (row.alone != 1) together.push_back(row);
  }
  const double standard =
      RailJudge(pair_rates(together.empty() ? transfers : together, memory, rail), nics).typical();
  return RailJudge(pair_rates(transfers, memory, rail), nics).judge(standard, retested);
}

std::vector<std::pair<std::string, std::string>> plan_retests(const std::vector<TransferRow>& transfers) {
  const std::vector<PairRateRow> pairs = pair_rates(transfers, "", 0);
  const RailVerdict verdict = judge_rail(transfers, "", 0, {});
  std::map<std::string, std::pair<double, std::string>> suspects;  // with the rate to the partner
  for (const record::Finding& finding : verdict.findings) {
    if (finding.kind == "slow_link") suspects[finding.hosts.front()];
  }
  for (const PairRateRow& pair : pairs) {
    const auto suspect = suspects.find(pair.source);
    if (suspect == suspects.end()) continue;
    // Another suspect will do only for want of a better.
    suspect->second = std::max(suspect->second,
                               {pair.bytes_per_s * (suspects.contains(pair.target) ? 1e-6 : 1), pair.target});
  }
  std::vector<LinkRateRow> links = verdict.links;
  std::stable_sort(links.begin(), links.end(),
                   [](const auto& one, const auto& other) { return one.of_typical < other.of_typical; });
  std::vector<std::pair<std::string, std::string>> plan;
  for (const LinkRateRow& link : links) {
    if (const auto suspect = suspects.extract(link.host); suspect && !suspect.mapped().second.empty())
      plan.emplace_back(link.host, suspect.mapped().second);
  }
  return plan;
}

}  // namespace stallmap::links

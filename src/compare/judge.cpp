#include "compare/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "compare/judge/thresholds.hpp"
#include "compare/rows.hpp"
#include "record/lead.hpp"

namespace stallmap::compare {
namespace {

using record::Part;
using record::Scope;
using record::Severity;
using Key = std::tuple<std::string, std::string, std::string, std::string, std::int64_t>;

std::string device_in_words(const std::string& device) {
  return device == "cpu" ? "CPUs" : device == "cuda" ? "real GPUs" : device + " GPUs";
}

/// Empty if they agree in the first `parts`.
std::string difference(const std::array<std::string, 3>& old, const std::array<std::string, 3>& now,
                       std::size_t parts) {
  for (std::size_t part = 0; part < parts; ++part) {
    if (old.at(part).empty() || now.at(part).empty() || old.at(part) == now.at(part)) continue;
    if (part == 0)
      return fmt::format("the earlier run was on {}, and this one is on {}", device_in_words(old[0]),
                         device_in_words(now[0]));
    return fmt::format("the earlier run had {}, and this one has {}", old.at(part), now.at(part));
  }
  return "";
}

/// How many parts of that must agree for a rate to be compared.
std::size_t parts_that_matter(const Key& key) {
  const std::string& kind = std::get<0>(key);
  if (kind == "collective" || kind == "job")
    return std::get<2>(key).empty() && std::get<3>(key).empty() ? 3 : 2;
  return kind == "gpu" || kind == "peer" || kind == "training" ? 1 : 0;
}

/// Each rate's best in each run that had the `hardware`, as far as that matters. `unlike` is told of the
/// others.
std::map<Key, std::vector<double>> series_of(const Comparable& comparable,
                                             const std::array<std::string, 3>& hardware, std::string& unlike) {
  std::map<std::string, std::array<std::string, 3>> kinds{{"", hardware_of(comparable)}};
  std::map<Key, std::map<std::int64_t, double>> by_run;
  for (const record::MetricRow& row : comparable.metrics) {
    const Key key{row.kind, row.name, row.device, row.host, row.bytes};
    const auto [own, added] = kinds.try_emplace(row.hardware);
    if (added) std::ranges::copy_n(base::split(row.hardware + "||", '|').begin(), 3, own->second.begin());
    if (const std::string how = difference(own->second, hardware, parts_that_matter(key)); !how.empty()) {
      unlike = how;
      continue;
    }
    double& best = by_run[key][row.run];
    best = std::max(best, row.value);
  }
  std::map<Key, std::vector<double>> series;
  for (const auto& [key, runs] : by_run) {
    for (const auto& entry : runs) series[key].push_back(entry.second);
  }
  return series;
}

/// The fall that one pair of runs cannot tell from noise. What many share, or what the host's CPU drives,
/// varies most.
double least_band(const std::string& kind, const Losses& losses, bool on_gpus) {
  if (kind == "uplink") return losses.uplink;
  if (kind == "cpu") return losses.cpu;
  if (kind == "storage") return losses.storage;
  if (kind == "job" || kind == "collective")
    return std::max(on_gpus ? threshold::kCollectiveLoss : threshold::kHostCollectiveLoss, losses.fail);
  return losses.fail;
}

/// From the steps between runs, so that a drift does not widen it.
double scatter_of(const std::vector<double>& series) {
  std::vector<double> steps;
  for (std::size_t run = 1; run < series.size(); ++run)
    steps.push_back(std::abs(series[run] / series[run - 1] - 1));
  // The median step between two normal values, in standard deviations.
  constexpr double kMedianStep = 0.95;
  return std::ssize(steps) < threshold::kLeastSteps ? 0 : base::low_median(steps) / kMedianStep;
}

struct Outcome {
  ChangeRow change;
  double drift = 0;  ///< the fall from the earliest runs to the latest
  [[nodiscard]] double loss() const { return 1 - change.new_value / change.old_value; }
};

Outcome judge(const Key& key, std::vector<double> series, double now, double least) {
  const auto& [kind, name, device, host, bytes] = key;
  const double scatter = scatter_of(series);
  const auto last = [&](std::size_t count) {
    return std::vector(series.end() - static_cast<std::ptrdiff_t>(std::min(count, series.size())),
                       series.end());
  };
  const double noise = threshold::kNoiseDeviations * scatter;
  Outcome outcome{.change = {.kind = kind,
                             .host = host,
                             .device = device,
                             .name = bytes > 0 ? fmt::format("{} at {}", name, base::format_size(bytes)) : name,
                             .old_value = base::low_median(last(threshold::kEarlierRuns)),
                             .new_value = now,
                             .band = std::max(least, noise)}};
  series.push_back(now);
  if (const std::size_t third = series.size() / 3; std::ssize(series) >= threshold::kLeastRunsForDrift) {
    const double fall = 1 - base::mean(last(third)) / base::mean(std::span(series).first(third));
    if (fall > std::max(threshold::kDriftOfLoss * least, noise * std::sqrt(2.0 / static_cast<double>(third))))
      outcome.drift = fall;
  }
  return outcome;
}

/// A whole job's rate belongs to no narrower part than its nodes.
Part part_of(const ChangeRow& change) {
  static const std::map<std::string, Part> parts{
      {"cpu", Part::cpu},   {"gpu", Part::gpu},       {"peer", Part::gpu_link},     {"storage", Part::storage},
      {"link", Part::link}, {"uplink", Part::uplink}, {"collective", Part::network}};
  const auto found = parts.find(change.kind);
  return found == parts.end() ? Part::node : found->second;
}

Scope scope_of(const ChangeRow& change) {
  if (change.host.empty()) return change.device.empty() ? Scope::job : Scope::leaf;
  return change.device.empty() ? Scope::host : Scope::device;
}

bool already_failed(const std::vector<record::Finding>& findings, const ChangeRow& change) {
  return std::ranges::any_of(findings, [&](const record::Finding& finding) {
    if (finding.severity != Severity::fail) return false;
    if (finding.kind == "rate_fell" || finding.kind == "fleet_fell") {
      // An uplink carries many links' traffic, so it falls with them only if they all fell, and no further.
      const bool explains_uplink =
          change.kind == "uplink" && finding.kind == "fleet_fell" &&
          change.new_value > (1 - finding.figures.at("loss_fraction")) * (1 - change.band) * change.old_value;
      return (change.kind == "collective" || explains_uplink) && finding.part == Part::link;
    }
    if (change.kind == "uplink") return finding.switch_name == change.device;
    // Any fault in the fabric slows the collectives that cross it.
    if (change.kind == "collective") return true;
    return std::ranges::count(finding.hosts, change.host) > 0 &&
           (finding.device.empty() || finding.device == change.device);
  });
}

/// ", from A to B". Empty for the kinds whose rates have several units.
std::string both_rates(const ChangeRow& change) {
  if (change.kind == "training" || change.kind == "job")
    return fmt::format(", from {} to {} samples/s", base::format_number(change.old_value),
                       base::format_number(change.new_value));
  if (change.kind == "link" || change.kind == "uplink" || change.kind == "collective")
    return fmt::format(", from {} to {}", base::format_rate(change.old_value),
                       base::format_rate(change.new_value));
  return "";
}

record::Finding finding_for(const Outcome& outcome, bool drift) {
  const ChangeRow& change = outcome.change;
  const bool leaf = change.host.empty();
  const std::string how =
      drift ? fmt::format("has drifted down by {} over the earlier runs", base::format_percent(outcome.drift))
            : fmt::format("has fallen by {}{}", base::format_percent(outcome.loss()), both_rates(change));
  record::Finding finding{
      .kind = drift ? "drift" : "rate_fell",
      .severity = drift ? Severity::warn : Severity::fail,
      .text = fmt::format("The {} rate{}{} ({}) {}.", change.kind,
                          change.device.empty() ? "" : " of " + change.device, leaf ? "" : " on " + change.host,
                          change.name, how),
      .hosts = leaf ? std::vector<std::string>{} : std::vector{change.host},
      .device = leaf ? "" : change.device,
      .direction = change.name == "send" || change.name == "receive" ? change.name : "",
      .switch_name = leaf ? change.device : "",
      .part = part_of(change),
      .scope = scope_of(change),
      .figures = {{"loss_fraction", drift ? outcome.drift : outcome.loss()}, {"noise_fraction", change.band}}};
  if (!drift)
    finding.explain(fmt::format("Noise explains no more than {}.", base::format_percent(change.band)));
  // The rate's name can be a whole command line.
  if (record::claim_of(finding) != (drift ? finding.text : finding.claim) && scope_of(change) == Scope::job)
    finding.claim = fmt::format("The {} rate {}.", change.kind, how);
  return finding;
}

record::Finding fall_of_rail(const Outcome& outcome, bool drift) {
  record::Finding finding = finding_for(outcome, drift);
  finding.kind = drift ? "drift" : "fleet_fell";
  finding.text = fmt::format(
      "The link rate{} has {} by {} on every node.", finding.device.empty() ? "" : " of " + finding.device,
      drift ? "drifted down" : "fallen", base::format_percent(finding.figures.at("loss_fraction")));
  finding.claim.clear();
  finding.explain("Look at what they share, or at all but one of them.");
  finding.hosts.clear();
  finding.direction.clear();
  finding.scope = Scope::rail;
  return finding;
}

/// `outcomes` are of one kind of rate.
void add_falls(const std::vector<Outcome>& outcomes, bool drift, std::vector<record::Finding>& findings) {
  std::map<std::pair<std::string, std::string>, const Outcome*> worst;
  std::set<std::pair<std::string, std::string>> parts;
  std::map<std::pair<std::string, std::string>, std::set<std::string>> ways;
  std::vector<double> losses;
  const auto size = [&](const Outcome& outcome) { return drift ? outcome.drift : outcome.loss(); };
  for (const Outcome& outcome : outcomes) {
    const ChangeRow& change = outcome.change;
    parts.emplace(change.host, change.device);
    const bool fell = outcome.loss() > change.band;
    if ((drift ? fell || outcome.drift == 0 : !fell) || already_failed(findings, change)) continue;
    const Outcome*& kept = worst.try_emplace({change.host, change.device}, &outcome).first->second;
    if (size(outcome) > size(*kept)) kept = &outcome;
    losses.push_back(size(outcome));
    ways[{change.host, change.device}].insert(change.name);
  }
  if (worst.empty()) return;
  const auto [severity, verb] =
      drift ? std::pair(Severity::warn, "has drifted down") : std::pair(Severity::fail, "has fallen");
  const std::string& kind = outcomes[0].change.kind;
  const auto fallen = static_cast<double>(worst.size());
  const auto compared = static_cast<double>(parts.size());
  if (compared >= threshold::kLeastFleet && fallen >= threshold::kFleetShare * compared &&
      kind != "collective") {
    const double loss = base::low_median(losses);
    findings.push_back(
        {.kind = drift ? "drift" : "fleet_fell",
         .severity = severity,
         .text = fmt::format(
             "The {} rate {} by {} on {} of {} parts together, so look for a cause that they share.", kind,
             verb, base::format_percent(loss), worst.size(), parts.size()),
         .part = part_of(outcomes[0].change),
         .scope = Scope::job,
         .figures = {{"loss_fraction", loss}, {"fallen_parts", fallen}, {"compared_parts", compared}},
         .advice = "Look at what has changed for all of them, such as a driver, a setting or other load. The "
                   "notes below list what is known."});
    return;
  }
  // A link is timed with a partner, so where all of a rail fell, nothing says whose is at fault.
  std::map<std::string, std::array<std::size_t, 2>> rails;  // compared, and fallen
  for (const auto& part : kind == "link" ? parts : decltype(parts){}) {
    ++rails[part.second][0];
    rails[part.second][1] += worst.contains(part) ? 1U : 0U;
  }
  std::erase_if(rails, [](const auto& rail) { return rail.second[0] < 2 || rail.second[1] < rail.second[0]; });
  std::set<std::string> told;
  for (const auto& [part, outcome] : worst) {
    if (!rails.contains(part.second)) {
      record::Finding& finding = findings.emplace_back(finding_for(*outcome, drift));
      if (!finding.direction.empty() && ways[part].size() > 1) finding.direction = "both";
    } else if (told.insert(part.second).second) {
      findings.push_back(fall_of_rail(*outcome, drift));
    }
  }
}

record::Finding rise_of(const Outcome& outcome) {
  return {.kind = "rate_rose",
          .severity = Severity::info,
          .text = fmt::format("The training rate ({}) has risen by {}{}.", outcome.change.name,
                              base::format_percent(-outcome.loss()), both_rates(outcome.change)),
          .part = Part::node,
          .scope = Scope::job,
          .figures = {{"gain_fraction", -outcome.loss()}, {"noise_fraction", outcome.change.band}}};
}

/// `hardware` is how that differs, if it does.
std::string why_unlike(const Comparable& old, const Comparable& now, const std::string& hardware) {
  const std::string before = job_fact(old, "command");
  const std::string after = job_fact(now, "command");
  if ((before == "watch") != (after == "watch") && before != "import" && after != "import")
    return fmt::format(
        "the earlier file is from stallmap {}, and this one from stallmap {}, which measures other things",
        before, after);
  return !hardware.empty()
             ? hardware
             : "the earlier run did not measure the same on the same parts, with the same sizes and settings";
}

}  // namespace

void compare_rates(const Comparable& old, const Comparable& now, const Losses& losses,
                   record::Diagnosis& diagnosis) {
  const std::string device = job_fact(now, "device");
  std::string unlike = difference(hardware_of(old), hardware_of(now), 3);
  auto before = series_of(old, hardware_of(now), unlike);
  // A part that was dead then sets no standard.
  for (auto& entry : before) std::erase(entry.second, 0.0);
  std::erase_if(before, [](const auto& entry) { return entry.second.empty(); });
  const auto after = series_of(now, hardware_of(now), unlike);
  std::map<std::string, std::vector<Outcome>> by_kind;
  std::map<std::array<std::string, 3>, Outcome> largest;
  std::map<std::string, std::size_t> unmatched;
  std::vector<ChangeRow> changes;
  for (const auto& [key, values] : after) {
    const std::string& kind = std::get<0>(key);

    const auto earlier = before.find(key);
    if (earlier == before.end()) {
      ++unmatched[kind];
      continue;
    }
    const Outcome outcome =
        judge(key, earlier->second, values.back(), least_band(kind, losses, device == "cuda"));
    changes.push_back(outcome.change);
    if (kind == "training" && job_fact(now, "command") == "watch" && -outcome.loss() > outcome.change.band)
      diagnosis.findings.push_back(rise_of(outcome));
    // A sweep is judged by its largest size, which is the steadiest.
    if (kind == "collective") {
      largest.insert_or_assign({std::get<1>(key), std::get<2>(key), std::get<3>(key)}, outcome);
    } else {
      by_kind[kind].push_back(outcome);
    }
  }
  for (const bool drift : {false, true}) {
    for (const auto& entry : by_kind) add_falls(entry.second, drift, diagnosis.findings);
    for (const auto& entry : largest) add_falls({entry.second}, drift, diagnosis.findings);
  }
  std::vector<std::string> kinds;
  for (const auto& [kind, count] : unmatched) {
    if (!by_kind.contains(kind) && (kind != "collective" || largest.empty())) kinds.push_back(kind);
  }
  if (!kinds.empty() || changes.empty()) {
    diagnosis.findings.push_back(
        {.kind = "not_comparable",
         .severity = Severity::warn,
         .text = fmt::format("{} cannot be compared: {}.",
                             changes.empty() ? "The runs" : "The rates of " + base::join(kinds, ", "),
                             why_unlike(old, now, unlike)),
         .part = Part::measurement,
         .scope = Scope::job});
  }
  diagnosis.tables["changes"] = record::to_table(changes);
  diagnosis.thresholds.merge(threshold::all());
}

record::Diagnosis diagnose_compare(const record::RunRecord& record) {
  const Comparable old = Comparable::stored(record, kBaselineProbe);
  const Comparable now = Comparable::stored(record, kCurrentProbe);
  const Losses losses(record.settings);
  record::Diagnosis diagnosis;
  diagnosis.thresholds = losses.all();
  compare_rates(old, now, losses, diagnosis);
  compare_facts(old, now, diagnosis.findings);
  add_missing_rates(old, now, diagnosis.findings);
  const bool told = std::ranges::count(diagnosis.findings, Severity::fail, &record::Finding::severity) > 0;
  std::string failure = job_fact(now, "failure");
  if (failure.empty() && !told) failure = job_fact(now, "fault");
  if (!failure.empty())
    diagnosis.findings.push_back(
        {.kind = "new_run_failed",
         .severity = Severity::fail,
         .text = "The new run did not end well: " + failure,
         .part = Part::measurement,
         .scope = Scope::job,
         .claim = "The new run did not end well.",
         .advice = "Read its own summary with stallmap report, put that right, and run it again."});
  if (!told) add_new_warnings(old, now, diagnosis.findings);
  std::vector<record::Finding>& findings = diagnosis.findings;
  std::ranges::stable_sort(findings, std::greater(), &record::Finding::severity);
  add_lead(old, now, diagnosis);
  return diagnosis;
}

}  // namespace stallmap::compare

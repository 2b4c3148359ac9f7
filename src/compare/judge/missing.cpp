#include <fmt/format.h>

#include <map>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "compare/judge.hpp"

namespace stallmap::compare {
namespace {

/// By kind and port, the hosts that had a rate in their latest run. A GPU may have been swapped for another.
using Measured = std::map<std::pair<std::string, std::string>, std::set<std::string>>;

Measured measured_in(const Comparable& runs) {
  std::map<std::string, std::int64_t> latest;
  for (const record::MetricRow& row : runs.metrics) latest[row.host] = row.run;
  Measured measured;
  for (const record::MetricRow& row : runs.metrics) {
    if (row.run == latest[row.host])
      measured[{row.kind, row.kind == "link" ? row.device : ""}].insert(row.host);
  }
  return measured;
}

/// Of each sweep, in the latest run that has it.
std::map<std::string, std::int64_t> largest_sizes(const Comparable& runs) {
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> latest;
  for (const record::MetricRow& row : runs.metrics)
    latest[row.name] = std::max(latest[row.name], std::pair(row.run, row.bytes));
  std::map<std::string, std::int64_t> sizes;
  for (const auto& [name, run_and_size] : latest) sizes[name] = run_and_size.second;
  return sizes;
}

/// Of the latest run. None if the two share no test, and so are not the same job.
std::set<std::string> tests_left_out(const Comparable& old, const Comparable& now) {
  std::set<std::string> names;
  for (const record::MetricRow& row : old.metrics) {
    if (row.run == old.metrics.back().run && (row.kind == "collective" || row.kind == "storage"))
      names.insert(row.name);
  }
  const std::size_t before = names.size();
  for (const record::MetricRow& row : now.metrics) names.erase(row.name);
  return names.size() < before ? names : std::set<std::string>();
}

}  // namespace

void add_new_warnings(const Comparable& old, const Comparable& now, std::vector<record::Finding>& findings) {
  std::set<std::string> told;
  for (const record::FactRow& fact : old.facts) told.insert(fact.name);
  for (const record::FactRow& fact : now.facts) {
    const bool grave = fact.name.starts_with("grave warning ");
    if ((!grave && !fact.name.starts_with("warning ")) || told.contains("grave " + fact.name) ||
        !told.insert(fact.name).second)
      continue;
    findings.push_back({.kind = "new_warning",
                        .severity = grave ? record::Severity::fail : record::Severity::warn,
                        .text = "Only in the new run: " + fact.value,
                        .part = record::Part::measurement,
                        .scope = record::Scope::job,
                        .claim = "The new run shows slow parts or bad data that the earlier run did not.",
                        .advice = "Read the finding below, and measure again to see whether it stays."});
  }
}

void add_missing_rates(const Comparable& old, const Comparable& now, std::vector<record::Finding>& findings) {
  const auto note = [&](const std::string& text) {
    findings.push_back({.kind = "rates_missing",
                        .severity = record::Severity::warn,
                        .text = text,
                        .part = record::Part::measurement,
                        .scope = record::Scope::job});
  };
  const std::string command = job_fact(now, "command");
  if (job_fact(old, "command") != command) return;
  std::set<std::string> present;
  for (const record::FactRow& fact : now.facts) {
    if (fact.name == "node") present.insert(fact.host);
  }
  const Measured after = measured_in(now);
  for (const auto& [part, hosts] : measured_in(old)) {
    const std::string what = part.first + " rate" + (part.second.empty() ? "" : " of " + part.second);
    if (!after.contains(part)) {
      note(fmt::format("The new run has no {}, and the earlier one had.", what));
      continue;
    }
    std::vector<std::string> silent;
    std::ranges::copy_if(hosts, std::back_inserter(silent),
                         [&, &now_has = after.at(part)](const std::string& host) {
                           return present.contains(host) && !now_has.contains(host);
                         });
    // A sign-off leaves out the reads of a host that it had to retest.
    if (silent.empty() || part.first == "storage") continue;
    findings.push_back(
        {.kind = "rates_missing",
         .severity = record::Severity::fail,
         .text = fmt::format("The new run has no {} on {}, although the earlier one had, and other nodes have.",
                             what, base::host_list(silent)),
         .hosts = silent,
         .device = part.second,
         .part = part.first == "link" ? record::Part::link : record::Part::node,
         .scope = part.second.empty() ? record::Scope::host : record::Scope::device});
  }
  for (const std::string& name : command == "validate" ? std::set<std::string>() : tests_left_out(old, now))
    note(fmt::format("The new run has no {}, and the earlier one had.", name));
  const auto sizes = largest_sizes(now);
  for (const auto& [name, size] : command == "validate" ? decltype(sizes){} : largest_sizes(old)) {
    if (sizes.contains(name) && sizes.at(name) < size)
      note(fmt::format("{} now ends at {}, and went up to {}.", name, base::format_size(sizes.at(name)),
                       base::format_size(size)));
  }
}

}  // namespace stallmap::compare

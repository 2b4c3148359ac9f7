#include <fmt/format.h>

#include "attribution/judge/thresholds.hpp"
#include "attribution/rows.hpp"
#include "base/text.hpp"
#include "output/layout.hpp"
#include "record/lead.hpp"
#include "whatif/judge.hpp"

namespace stallmap::whatif {
namespace {

std::string change_text(const attribution::ScenarioRow& row, std::size_t nodes) {
  if (row.resource == "combined") return "all of these";
  if (row.resource == "workers") return fmt::format("num_workers={}", row.factor);
  if (row.resource == "repair") return row.hosts + " repaired";
  if (row.resource == "exclude") return "without " + row.hosts;
  if (row.resource == "cache") return base::format_percent(row.factor) + " of the data cached";
  if (row.resource == "nodes")
    return base::counted(std::round(row.factor * static_cast<double>(nodes)), "node");
  return fmt::format("{} {:g} times as fast", row.resource, row.factor);
}

bool is_cache(const attribution::LeastRow& row) {
  return row.resource.ends_with("_cache");
}

bool has_no_stall(const attribution::LeastRow& row) {
  return row.factor < (is_cache(row) ? attribution::threshold::kNoCache : attribution::threshold::kNoStall);
}

std::string least_text(const attribution::LeastRow& row) {
  if (std::isnan(row.factor)) return "over 1,000 times as fast";
  if (has_no_stall(row)) return "no stall";
  return is_cache(row) ? base::format_percent(row.factor) + " of the data"
                       : fmt::format("{:.3g} times as fast{}", row.factor,
                                     row.resource == "gpu" ? " for the slowest" : "");
}

}  // namespace

std::string what_if_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const auto rows = record::from_table<attribution::ScenarioRow>(diagnosis.tables.at("what_if"));
  std::vector<std::vector<std::string>> lines{{"", "samples/s", "change", "range", "then limited by"}};
  std::string notes =
      record.status == record::run_status::kRunning ? "The job is still running, or was killed.\n" : "";
  for (const attribution::ScenarioRow& row : rows) {
    const bool is_known = !std::isnan(row.samples_per_s);
    if (!is_known && notes.find("A trace") == std::string::npos)
      notes +=
          "A trace does not show whether the loader waits for storage or for the CPU; stallmap watch does.\n";
    lines.push_back(
        {change_text(row, record.nodes.rows()), is_known ? base::format_number(row.samples_per_s) : "unknown",
         is_known ? fmt::format("{:+}%", std::lround(100 * (row.samples_per_s / diagnosis.end_to_end - 1)))
                  : "",
         base::format_number(row.low) + " to " + base::format_number(row.high),
         record::cause_in_words(row.next_limiter), row.extrapolated != 0 ? "EXTRAPOLATED" : ""});
    if (row.resource == "cache")
      notes +=
          "The cache's figure is the page cache's, and its range reaches up to a cache that never evicts.\n";
    if (row.resource == "exclude") notes += "The batch on each rank stays, so a step has fewer samples.\n";
    if (row.resource == "nodes")
      notes +=
          "Other node counts were not measured. The batch on each rank stays, the range runs from shared "
          "storage at its limit\nto storage that grows with the nodes, and more switches and stragglers are "
          "unknown.\n";
  }
  std::vector<std::vector<std::string>> least;
  for (const attribution::LeastRow& row :
       record::from_table<attribution::LeastRow>(diagnosis.tables.at("least"))) {
    least.push_back({row.resource == "ideal_cache"  ? "a cache that never evicts"
                     : row.resource == "page_cache" ? "the page cache"
                                                    : record::cause_in_words(row.resource),
                     least_text(row),
                     has_no_stall(row) || std::isnan(row.factor)
                         ? ""
                         : "alone it gives " + base::format_number(row.samples_per_s) + " samples/s"});
  }
  return fmt::format("{}\n{}{}\nThe smallest change that removes each stall:\n{}", output::lead_text(diagnosis),
                     output::columns(lines, "<>><<<"), notes, output::columns(least, "<<<"));
}

}  // namespace stallmap::whatif

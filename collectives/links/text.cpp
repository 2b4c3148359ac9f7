#include <fmt/format.h>

#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "collectives/links/judge.hpp"
#include "collectives/links/judge/wording.hpp"
#include "collectives/links/rows.hpp"
#include "collectives/transport/judge.hpp"
#include "output/json.hpp"
#include "output/layout.hpp"
#include "record/inventory_rows.hpp"

namespace stallmap::links {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string rail_table(const std::vector<RailRateRow>& rails) {
  Rows rows{{"NIC", "memory", "over", "pairs timed", "median", "slowest", "rated for", "latency us"}};
  for (const RailRateRow& rail : rails) {
    rows.push_back({rail.nic, rail.memory, rail.path,
                    rail.pairs > 0 ? base::format_percent(rail.coverage) : "not tested",
                    output::rate_text(rail.bytes_per_s), output::rate_text(rail.least_bytes_per_s),
                    output::rate_text(rail.line_bytes_per_s), output::number_text(rail.latency_seconds * 1e6)});
  }
  return rails.empty() ? "" : "\n" + output::columns(rows, "<<<>>>>>");
}

char shade(double share) {
  return std::isnan(share) ? ' ' : share >= 0.92 ? '.' : share >= 0.75 ? 'o' : share >= 0.5 ? 'x' : '#';
}

/// In a large job a cell stands for several nodes, and shows their slowest pair.
std::string heat_map(const record::RunRecord& record, const RailRateRow& rail,
                     const std::vector<PairRateRow>& pairs) {
  constexpr std::size_t kMostCells = 32;
  const auto nodes = record::from_table<record::NodeRow>(record.nodes);
  const std::size_t in_cell = base::divide_up(nodes.size(), kMostCells);
  const std::size_t cells = base::divide_up(nodes.size(), in_cell);
  std::map<std::string, std::size_t> cell_of;
  for (std::size_t node = 0; node < nodes.size(); ++node) cell_of[nodes[node].host] = node / in_cell;
  std::vector<double> least(cells * cells, NAN);
  std::vector<double> rates;
  for (const PairRateRow& pair : pairs) {
    if (pair.rail != rail.rail || pair.memory != rail.memory) continue;
    double& cell = least.at(cell_of.at(pair.source) * cells + cell_of.at(pair.target));
    cell = std::fmin(cell, pair.bytes_per_s);
    rates.push_back(pair.bytes_per_s);
  }
  // One slow node of four is in half the pairs.
  const double usual = base::percentile(rates, 0.8);
  Rows rows{{"", "", ""}};
  for (std::size_t from = 0; from < cells; ++from) {
    rows.front().back() += fmt::format("{} ", from % 10);
    rows.push_back({nodes[from * in_cell].host + (in_cell > 1 ? " ..." : ""), std::to_string(from), ""});
    for (std::size_t to = 0; to < cells; ++to)
      rows.back().back() += fmt::format("{} ", shade(least[from * cells + to] / usual));
  }
  return fmt::format(
      "\n  {}{}, from row to column, against the usual {}:  . over 92%  o over 75%  x over 50%  # less\n{}",
      rail.nic, from_memory(rail.memory), output::rate_text(usual), output::columns(rows, "<><"));
}

std::string load_table(const std::vector<LoadImpactRow>& impacts) {
  Rows rows{{"under load, us", "memory", "idle", "p99", "loaded", "p99", "times"}};
  for (const LoadImpactRow& row : impacts) {
    rows.push_back({fmt::format("{} of {}", row.measure, base::format_size(row.bytes)), row.memory,
                    output::number_text(row.idle_seconds * 1e6),
                    output::number_text(row.idle_p99_seconds * 1e6),
                    output::number_text(row.loaded_seconds * 1e6),
                    output::number_text(row.loaded_p99_seconds * 1e6), output::number_text(row.impact)});
  }
  return impacts.empty() ? "" : "\n" + output::columns(rows, "<<>>>>>");
}

}  // namespace

std::string rails_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const std::string table = rail_table(record::rows_of<RailRateRow>(diagnosis, "rails"));
  const std::string reason = record::text_of(record.settings, "ports_chosen");
  return table.empty() || reason.empty() ? table : fmt::format("{}\nPorts under test: {}.\n", table, reason);
}

void add_ports_under_test(output::Json& summary, const record::RunRecord& record,
                          const record::Diagnosis& /*diagnosis*/) {
  std::vector<std::string> names = base::split(record::text_of(record.settings, "ports_under_test"), ',');
  std::erase(names, "");
  // Files of the first release have only the table.
  const auto ports = record::stored_rows<RailPortRow>(record, link_word::kRails, "ports");
  for (auto port = ports.begin(); !record.settings.contains("ports_under_test") && port != ports.end();
       ++port) {
    if (port->host == ports.front().host) names.push_back(port->nic);
  }
  summary["ports_under_test"] = output::host_names(names);
}

std::string links_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const auto rails = record::rows_of<RailRateRow>(diagnosis, "rails");
  std::string text = output::lead_text(diagnosis) + rails_text(record, diagnosis);
  // The rail whose slowest pair is furthest from its median is the one worth drawing.
  const RailRateRow* worst = nullptr;
  const auto evenness = [](const RailRateRow& rail) { return rail.least_bytes_per_s / rail.bytes_per_s; };
  for (const RailRateRow& rail : rails) {
    if (rail.pairs > 0 && (worst == nullptr || evenness(rail) < evenness(*worst))) worst = &rail;
  }
  if (worst != nullptr) text += heat_map(record, *worst, record::rows_of<PairRateRow>(diagnosis, "pairs"));
  return text + load_table(record::rows_of<LoadImpactRow>(diagnosis, "loaded")) +
         transport::transport_text(diagnosis);
}

}  // namespace stallmap::links

#include "record/figures.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/format.h>

#include "base/statistics.hpp"

namespace stallmap::record {

std::vector<Field<MetricRow>> MetricRow::fields() {
  return {
      {"run", "", "The run's number, with the oldest first", &MetricRow::run},
      {"kind", "", "link, uplink, cpu, storage, gpu, peer, collective or job", &MetricRow::kind},
      {"host", "", "Host name; empty if the rate is not one host's", &MetricRow::host},
      {"device", "", "The NIC, GPU or leaf, if any", &MetricRow::device},
      {"name", "", "What was measured, with all that must be equal for a comparison", &MetricRow::name},
      {"bytes", "bytes", "The size of a collective; else 0", &MetricRow::bytes},
      {"value", "", "The rate; more is better", &MetricRow::value},
      {"hardware", "", "Its run's kind of device, GPU model and count of nodes, with a | between them",
       &MetricRow::hardware},
  };
}

std::vector<Field<HeadlineRow>> HeadlineRow::fields() {
  return {
      {"subject", "", "What the figure is of", &HeadlineRow::subject},
      {"name", "", "Which of the subject's figures it is", &HeadlineRow::name},
      {"bytes", "bytes", "The size of a collective; else 0", &HeadlineRow::bytes},
      {"value", "", "The figure; more is better", &HeadlineRow::value},
      {"units", "", "The units of the value", &HeadlineRow::units},
  };
}

void Figures::add(const Series& series, const Table& table) {
  const Column* column = table.find(series.column);
  if (column == nullptr) return;
  const auto* reals = std::get_if<std::vector<double>>(&column->values);
  for (std::size_t row = 0; row < table.rows(); ++row) {
    Figure figure{.gauge = series.gauge,
                  .description = fmt::format("{}: {}", table.description, series.column)};
    for (const char* label : series.labels) {
      if (std::string text = table.text_at(label, row); text != "-1")
        figure.labels.emplace_back(label, std::move(text));
    }
    if (reals != nullptr) {
      figure.value = (*reals)[row];
    } else if (const auto count = std::get<std::vector<std::int64_t>>(column->values)[row]; count != -1) {
      figure.value = static_cast<double>(count);
    }
    list.push_back(std::move(figure));
  }
}

std::vector<MetricRow> Figures::metrics() const {
  std::vector<MetricRow> rows;
  for (const Figure& figure : list) {
    if (!figure.compared.kind.empty() && figure.value >= 0)
      rows.emplace_back(figure.compared).value = figure.value;
  }
  return rows;
}

std::vector<HeadlineRow> Figures::headlines() const {
  std::map<std::tuple<std::string, std::string, std::int64_t>, std::size_t> places;
  std::vector<std::pair<HeadlineRow, std::vector<double>>> groups;
  for (const Figure& figure : list) {
    const HeadlineRow& shown = figure.shown;
    if (shown.subject.empty() || std::isnan(figure.value)) continue;
    const auto [place, is_new] = places.try_emplace({shown.subject, shown.name, shown.bytes}, groups.size());
    if (is_new) groups.emplace_back().first = shown;
    groups[place->second].second.push_back(figure.value);
  }
  std::vector<HeadlineRow> rows;
  for (auto& [row, values] : groups) {
    row.value = (base::low_median(values) + base::high_median(values)) / 2;
    rows.push_back(row);
    if (!row.name.empty()) continue;
    rows.back().name = "median";
    rows.emplace_back(row).name = "slowest";
    rows.back().value = std::ranges::min(values);
  }
  return rows;
}

std::string collective_metric(const std::string& collective, std::int64_t ranks) {
  return fmt::format("{} on {} ranks", collective, ranks);
}

std::string with_settings(const RunRecord& record, std::initializer_list<const char*> names) {
  std::string text = fmt::format(" ({} ranks", record.ranks.rows());
  for (const char* name : names) {
    const double number = number_of(record.settings, name);
    if (record.settings.contains(name))
      text += fmt::format(", {} {}", name,
                          std::isnan(number) ? text_of(record.settings, name) : fmt::format("{:g}", number));
  }
  return text + ")";
}

}  // namespace stallmap::record

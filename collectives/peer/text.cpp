#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "collectives/peer/judge.hpp"
#include "collectives/peer/rows.hpp"
#include "output/layout.hpp"

namespace stallmap::peer {
namespace {

namespace word = peer_word;
namespace name = peer_probe;
using Figure = CopyRateRow;
using Rows = std::vector<std::vector<std::string>>;

double shown(const Figure& figure, base::RateUnit unit) {
  return figure.measure == word::kLatency ? figure.seconds * 1e6 : figure.bytes_per_s / unit.bytes_per_s;
}

/// The median, with the range if that is worth a look.
std::string spread(const std::vector<double>& values) {
  if (values.empty()) return "";
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  std::string median = base::format_number(base::low_median(values));
  constexpr double kAlike = 0.97;
  if (*least > kAlike * *most) return median;
  return fmt::format("{} ({}-{})", median, base::format_number(*least), base::format_number(*most));
}

std::string host_direction(const Figure& figure) {
  return (figure.operation == word::kRead ? "to GPU, " : "to host, ") + figure.memory;
}

std::string label(const Figure& figure) {
  if (figure.test == name::kLocal) return "within a GPU";
  const bool host = figure.memory != word::kGpu;
  const std::string ends = host ? "host" : (figure.test == name::kFabric ? "fabric" : "peer");
  if (figure.measure == word::kLatency) return ends + " latency, us";
  std::string text = host ? host_direction(figure) : ends + " " + figure.operation;
  if (figure.test == name::kAtOnce) text += ", node total";
  if (figure.load == word::kBothWays) text += ", both ways";
  if (figure.test == name::kFan) text += figure.load == word::kOneToAll ? ", one to all" : ", all to one";
  return text;
}

std::string overview(const std::vector<Figure>& figures, base::RateUnit unit) {
  using Key = std::pair<std::string, std::string>;
  std::vector<Key> order;
  std::map<Key, std::map<std::string, std::vector<double>>> values;
  for (const Figure& figure : figures) {
    const bool staged = figure.path == word::kStaged && figure.memory == word::kGpu;
    const Key key{label(figure), staged ? "staged through the host" : figure.link};
    if (!values.contains(key)) order.push_back(key);
    values[key][figure.engine].push_back(shown(figure, unit));
  }
  if (order.empty()) return "";
  Rows rows{{unit.name + std::string(" each way: median (range)"), "copy engine", "kernel", "link"}};
  for (const Key& key : order)
    rows.push_back(
        {key.first, spread(values[key][word::kCopyEngine]), spread(values[key][word::kKernel]), key.second});
  return "\n" + output::columns(rows, "<<<<");
}

std::string by_size(const std::vector<Figure>& figures, base::RateUnit unit) {
  std::map<std::string, std::map<std::int64_t, std::vector<double>>> values;
  std::set<std::int64_t> sizes;
  for (const Figure& figure : figures) {
    if (figure.test != name::kSizes) continue;
    values[host_direction(figure)][figure.bytes].push_back(shown(figure, unit));
    sizes.insert(figure.bytes);
  }
  if (sizes.empty()) return "";
  Rows rows{{unit.name + std::string(" by size: median")}};
  for (const std::int64_t size : sizes) rows.front().push_back(base::format_size(size));
  for (auto& [direction, series] : values) {
    rows.push_back({direction});
    for (const std::int64_t size : sizes)
      rows.back().push_back(series[size].empty() ? "" : base::format_number(base::low_median(series[size])));
  }
  return "\n" + output::columns(rows, "<" + std::string(sizes.size(), '>'));
}

bool is_plain(const Figure& figure) {
  if (figure.measure != word::kBandwidth || figure.engine != word::kCopyEngine || figure.load != word::kAlone)
    return false;
  return figure.test == name::kHost ? figure.memory == word::kPinned
                                    : figure.test == name::kPairs && figure.operation == word::kWrite;
}

/// One node's plain copies: the node with the figure that is furthest below its class.
std::string matrix(const std::vector<PeerGpuRow>& gpus, const std::vector<Figure>& figures,
                   base::RateUnit unit) {
  std::map<std::pair<std::int64_t, std::int64_t>, std::string> cells;
  const Figure* worst = nullptr;
  for (const Figure& figure : figures) {
    if (!is_plain(figure)) continue;
    const bool reads = figure.operation == word::kRead;
    cells[{reads ? figure.peer : figure.gpu, reads ? figure.gpu : figure.peer}] =
        base::format_number(shown(figure, unit)) + (figure.path == word::kStaged ? "*" : "");
    if (worst == nullptr || figure.of_class < std::fmin(worst->of_class, 2)) worst = &figure;
  }
  if (worst == nullptr) return "";
  std::vector<std::int64_t> ends;
  for (const PeerGpuRow& gpu : gpus) {
    if (gpu.host == worst->host) ends.push_back(gpu.gpu);
  }
  if (ends.size() < 2) return "";
  if (cells.begin()->first.first < 0) ends.push_back(-1);
  Rows rows{{"", ""}};
  for (const std::int64_t from : ends) {
    rows.front().push_back(from < 0 ? "host" : std::to_string(from));
    rows.push_back({rows.front().back(), from < 0 ? "" : gpus.at(static_cast<std::size_t>(from)).pci_address});
    for (const std::int64_t to : ends)
      rows.back().push_back(cells.contains({from, to}) ? cells[{from, to}] : "-");
  }
  const std::string table = output::columns(rows, "><" + std::string(ends.size(), '>'));
  return fmt::format("\n  {} on {} from row to column, by copy engine{}\n{}", unit.name, worst->host,
                     table.find('*') != std::string::npos ? " (* staged through the host)" : "", table);
}

std::string paths_taken(const std::vector<PeerPathRow>& paths, const std::vector<PeerTestRow>& tests) {
  std::map<std::string, int> counts;
  for (const PeerPathRow& path : paths) ++counts[path.path];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [path, count] : counts)
    parts.push_back(fmt::format("{} by {}", count, path == "ipc" ? "direct access (ipc)" : path));
  std::string text = parts.empty() ? "" : "Paths from GPU to GPU: " + base::join(parts, ", ") + ".\n";
  for (const PeerTestRow& test : tests) {
    if (test.status == record::probe_status::kSkipped)
      text += fmt::format("Skipped {}: {}.\n", test.test, test.reason);
  }
  return text.empty() ? "" : "\n" + text;
}

}  // namespace

std::string peer_text(const record::RunRecord& /*record*/, const record::Diagnosis& diagnosis) {
  if (diagnosis.tables.empty()) return "";
  const auto copies = record::from_table<Figure>(diagnosis.tables.at("copies"));
  std::vector<Figure> summed_up;
  std::copy_if(copies.begin(), copies.end(), std::back_inserter(summed_up), [](const Figure& figure) {
    return figure.test != name::kSizes && figure.test != name::kAtOnce && figure.test != name::kFan;
  });
  for (Figure& total : record::from_table<Figure>(diagnosis.tables.at("totals")))
    summed_up.push_back(std::move(total));
  std::vector<double> rates = base::each(copies, &Figure::bytes_per_s);
  std::erase_if(rates, [](double rate) { return std::isnan(rate); });
  const base::RateUnit unit = base::rate_unit(base::low_median(rates));
  return output::lead_text(diagnosis) +
         matrix(record::from_table<PeerGpuRow>(diagnosis.tables.at("gpus")), copies, unit) +
         overview(summed_up, unit) + by_size(copies, unit) +
         paths_taken(record::from_table<PeerPathRow>(diagnosis.tables.at("paths")),
                     record::from_table<PeerTestRow>(diagnosis.tables.at("tests")));
}

}  // namespace stallmap::peer

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "output/exports.hpp"

namespace stallmap::output {
namespace {

std::string escaped(const std::string& text) {
  std::string result;
  for (const char letter : base::printable(text)) {
    if (letter == '\\' || letter == '"' || letter == '\n') result += '\\';
    result += letter == '\n' ? 'n' : letter;
  }
  return result;
}

/// Writes one metric after another. A scraper refuses a whole file that has a series twice.
class Exposition {
 public:
  explicit Exposition(record::Labels common) : common_(std::move(common)) {}

  void begin(const std::string& name, const std::string& help) {
    name_ = "stallmap_" + name;
    header_ = fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
    written_.clear();
  }
  void add(record::Labels labels, double value) {
    labels.insert(labels.begin(), common_.begin(), common_.end());
    std::vector<std::string> parts;
    for (const auto& [name, text] : labels) {
      if (!text.empty()) parts.push_back(fmt::format("{}=\"{}\"", name, escaped(text)));
    }
    const std::string series = base::join(parts, ",");
    if (!std::isfinite(value) || !written_.insert(series).second) return;
    text_ += fmt::format("{}{}{{{}}} {}\n", std::exchange(header_, ""), name_, series, value);
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  record::Labels common_;
  std::string name_;
  std::string header_;
  std::set<std::string> written_;
  std::string text_;
};

/// A series of 1 for each row and each of its hosts.
void add_named_hosts(const record::Table& table, const std::vector<const char*>& names, Exposition& out) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string hosts = table.text_at("hosts", row);
    for (const std::string& host : hosts.empty() ? std::vector{hosts} : base::split(hosts, ',')) {
      record::Labels labels{{"host", host}};
      for (const char* name : names) labels.emplace_back(name, table.text_at(name, row));
      out.add(labels, 1);
    }
  }
}

double unix_time(const std::string& iso) {
  std::tm parts{};
  return ::strptime(iso.c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts) == nullptr
             ? NAN
             : static_cast<double>(::timegm(&parts));
}

}  // namespace

std::string prometheus(const record::RunRecord& record, const std::map<std::string, record::Table>& tables,
                       const record::Figures& figures) {
  const auto table = [&](const char* name) -> const record::Table& {
    static const record::Table none;
    return tables.contains(name) ? tables.at(name) : none;
  };
  record::Labels common{{"command", record.command}};
  common.insert(common.end(), figures.common_labels.begin(), figures.common_labels.end());
  // On every series, so that no dashboard takes a stand-in's figure for a GPU's.
  common.emplace_back("run_device", record::text_of(record.settings, "device"));
  Exposition out(common);
  out.begin("run_info", "The run that these figures are from");
  out.add({{"status", record.status}, {"version", record.tool_version}}, 1);
  const auto single = [&](const char* name, const char* help, double value) {
    out.begin(name, help);
    out.add({}, value);
  };
  single("run_complete", "1 if the run finished", record.status == record::run_status::kComplete ? 1 : 0);
  single("run_start_timestamp_seconds", "When it started", unix_time(record.started));
  single("run_duration_seconds", "How long it took", record.elapsed_seconds);
  single("run_nodes", "Its nodes", static_cast<double>(record.nodes.rows()));

  const record::Table& findings = table("findings");
  std::map<std::string, double> counts{{"info", 0}, {"warn", 0}, {"fail", 0}};
  for (std::size_t row = 0; row < findings.rows(); ++row) ++counts[findings.text_at("severity", row)];
  out.begin("findings", "How many findings there are");
  for (const auto& [severity, count] : counts) out.add({{"severity", severity}}, count);
  out.begin("finding_info", "A finding and one of its culprits");
  add_named_hosts(findings, {"kind", "severity", "device", "direction", "switch"}, out);
  out.begin("limiter_info", "What limits the job, and one of its culprits");
  add_named_hosts(table("limits"), {"role", "limiter"}, out);
  std::string gauge;
  for (const record::Figure& figure : figures.list) {
    if (std::exchange(gauge, figure.gauge) != figure.gauge) out.begin(figure.gauge, figure.description);
    out.add(figure.labels, figure.value);
  }
  return out.text();
}

}  // namespace stallmap::output

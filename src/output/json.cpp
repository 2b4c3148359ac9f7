#include "output/json.hpp"

#include "base/text.hpp"

namespace stallmap::output {
namespace {

Json findings(const record::Diagnosis& diagnosis) {
  Json list = Json::array();
  for (const record::Finding& finding : diagnosis.findings) {
    list.push_back({{"kind", finding.kind},
                    {"severity", name_of(finding.severity)},
                    {"part", name_of(finding.part)},
                    {"scope", name_of(finding.scope)},
                    {"hosts", host_names(finding.hosts)},
                    {"ranks", finding.ranks},
                    {"device", text_or_null(finding.device)},
                    {"pci_address", text_or_null(finding.pci_address)},
                    {"direction", text_or_null(finding.direction)},
                    {"switch", text_or_null(finding.switch_name)},
                    {"figures", finding.figures},
                    {"text", base::printable(finding.text)}});
  }
  return list;
}

Json json_rows(const record::Table& table) {
  Json rows(table.rows(), Json::object());
  for (const record::Column& column : table.columns) {
    const auto add = [&]<class Value>(const std::vector<Value>& values) {
      for (std::size_t row = 0; row < values.size(); ++row) {
        if constexpr (std::is_same_v<Value, std::string>) {
          rows[row][column.name] = text_or_null(values[row]);
        } else if (column.units == "boolean") {
          rows[row][column.name] = values[row] != 0;
        } else if (std::is_floating_point_v<Value> || values[row] != -1) {
          rows[row][column.name] = values[row];
        } else {
          rows[row][column.name] = nullptr;
        }
      }
    };
    std::visit(add, column.values);
  }
  return rows;
}

}  // namespace

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(base::printable(text));
}

Json attribute(const record::Attributes& attributes, const char* name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return {};
  if (const auto* text = std::get_if<std::string>(&found->second)) return text_or_null(*text);
  if (const auto* whole = std::get_if<std::int64_t>(&found->second)) return *whole;
  return std::get<double>(found->second);
}

Json host_names(const std::vector<std::string>& hosts) {
  Json list = Json::array();
  for (const std::string& host : hosts) list.push_back(base::printable(host));
  return list;
}

std::string json_summary(const Printer& printer, const record::RunRecord& record,
                         const record::Diagnosis& diagnosis, const std::string& results_path) {
  const auto count = [](const record::Table& table) { return table.rows() > 0 ? Json(table.rows()) : Json(); };
  const bool dry_run = record::number_of(record.settings, "dry_run") == 1;
  Json summary{{"format", "stallmap-summary"},
               {"tool_version", record.tool_version},
               {"command", record.command},
               {"status", record.status},
               {"error", text_or_null(record.error)},
               {"dry_run", dry_run},
               {"started", record.started},
               {"elapsed_seconds", record.elapsed_seconds},
               {"results_file", text_or_null(results_path)},
               {"device", attribute(record.settings, "device")},
               {"ranks", count(record.ranks)},
               {"nodes", count(record.nodes)}};
  if (printer.add_json != nullptr) printer.add_json(summary, record, diagnosis);
  if (!diagnosis.headline.empty()) summary["text"] = base::printable(diagnosis.headline);
  if (!diagnosis.detail.empty()) summary["detail"] = base::printable(diagnosis.detail);
  summary["next_step"] = text_or_null(diagnosis.next_step);
  for (const auto& [name, table] : diagnosis.tables) {
    const Json rows = json_rows(table);
    summary[name] = !diagnosis.single_rows.contains(name) ? rows : rows.empty() ? Json() : rows.front();
  }
  if (dry_run) {
    summary["needs"] = {{"seconds", attribute(record.settings, "time_seconds")},
                        {"memory_bytes_per_rank", attribute(record.settings, "memory_bytes_per_rank")},
                        {"disk_bytes_per_node", attribute(record.settings, "scratch_bytes_per_node")},
                        {"data_bytes", attribute(record.settings, "data_bytes")}};
  }
  summary["findings"] = findings(diagnosis);
  Json& settings = summary["settings"] = Json::object();
  for (const auto& entry : record.settings)
    settings[entry.first] = attribute(record.settings, entry.first.c_str());
  return summary.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

bool is_summary(std::string_view start) {
  return start.starts_with("{\n  \"format\": \"stallmap-summary\"");
}

}  // namespace stallmap::output

#include <fmt/format.h>

#include "base/units.hpp"
#include "check/judge.hpp"
#include "check/rows.hpp"
#include "health/expectation.hpp"
#include "health/judge.hpp"
#include "output/layout.hpp"

namespace stallmap::check {
namespace {

using Lines = std::vector<std::vector<std::string>>;

std::string cell(double value, const char* before = "", const char* after = "") {
  return std::isnan(value) ? "-" : fmt::format("{}{:g}{}", before, value, after);
}

std::string table_text(const Lines& lines) {
  return lines.size() > 1 ? "\n" + output::columns(lines, std::string(lines.front().size(), '<')) : "";
}

std::string rates_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  record::Figures figures;
  add_figures(record, diagnosis, figures);
  std::map<std::string, std::pair<double, double>> ranges;
  for (const record::Figure& figure : figures.list) {
    if (figure.expected.empty() || std::isnan(figure.value)) continue;
    auto& [least, most] = ranges.try_emplace(figure.expected, figure.value, figure.value).first->second;
    least = std::min(least, figure.value);
    most = std::max(most, figure.value);
  }
  Lines lines{{"rate", "slowest", "fastest"}};
  for (const auto& [name, range] : ranges)
    lines.push_back({name, health::amount_text(name, range.first), health::amount_text(name, range.second)});
  return table_text(lines);
}

}  // namespace

std::string check_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  std::map<std::string, std::string> faults;
  for (const auto& gpu : record::rows_of<health::GpuIdentityRow>(diagnosis, "gpu_inventory"))
    faults[gpu.pci_address] = gpu.faults;
  Lines gpus{{"GPU", "model", "serial", "PCIe", "NVLinks", "heat", "state"}};
  for (const auto& gpu : record::stored_rows<record::DriverGpuRow>(record, record::kHealthProbe, "gpus"))
    gpus.push_back({gpu.pci_address, gpu.name, gpu.serial,
                    gpu.c2c == 1 ? "C2C" : cell(gpu.pcie_generation, "Gen") + cell(gpu.pcie_width, " x"),
                    cell(gpu.nvlinks_up), cell(gpu.temperature_c, "", " C"),
                    !faults[gpu.pci_address].empty()            ? faults[gpu.pci_address]
                    : gpu.processes > 0                         ? "in use"
                    : gpu.state == record::gpu_state::kAnswered ? "free"
                                                                : gpu.state});
  Lines ports{{"port", "card", "state", "Gbit/s", ""}};
  for (const auto& port : record::stored_rows<health::PortHealthRow>(record, record::kHealthProbe, "ports"))
    ports.push_back({port.nic, port.pci_address, port.state, cell(port.bytes_per_s / 125e6),
                     port.in_use == 1 ? "must be up" : ""});
  return output::lead_text(diagnosis) + table_text(gpus) + table_text(ports) + rates_text(record, diagnosis) +
         health::faulty_gpus_text(diagnosis);
}

}  // namespace stallmap::check

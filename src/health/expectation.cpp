#include "health/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "options/settings_file.hpp"
#include "options/text_file.hpp"

namespace stallmap::health {
namespace {

constexpr std::array kCounts{"gpus", "nvlinks", "pcie_lanes", "nvswitches", "cpus"};
constexpr std::array kSizes{"gpu_memory", "memory"};
constexpr std::array kFlopRates{"gemm_fp64", "gemm_fp32", "gemm_tf32", "gemm_bf16", "gemm_fp8"};
constexpr std::array kByteRates{"gpu_memory_rate", "host_copy_rate", "peer_copy_rate",
                                "loopback_rate",   "link_rate",      "gpu_link_rate"};
constexpr std::array kWords{"hosts", "gpu_model", "cpu_model", "ports", "driver", "vbios"};

template <std::size_t count>
bool is_among(const std::array<const char*, count>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

/// The units are needed, since 400G could be bits or bytes.
double parse_rate(const std::string& text, bool flops) {
  const std::string lower = base::lower_case(text);
  for (const std::string_view units : {"flop/s", "flops"}) {
    if (flops && lower.ends_with(units)) return base::parse_amount(text.substr(0, text.size() - units.size()));
  }
  if (!flops && text.ends_with("B/s")) return base::parse_amount(text.substr(0, text.size() - 3));
  throw base::UsageError(
      fmt::format("'{}' is not a rate; write it like {}", text, flops ? "600 TFLOP/s" : "45 GB/s, in bytes"));
}

std::vector<double> parse_ports(const std::string& text) try {
  std::vector<double> gbits;
  for (const std::string& entry : base::split(base::lower_case(text), ',')) {
    const std::size_t times = entry.find('x');
    const auto count = static_cast<std::size_t>(base::parse_integer(entry.substr(0, times), 0, 1000));
    const double gbit =
        times == std::string::npos ? 0 : options::number_in(base::trim(entry.substr(times + 1))).value_or(NAN);
    if (!(gbit >= 0) || gbits.size() > 1000) throw base::UsageError("");
    gbits.insert(gbits.end(), count, gbit);
  }
  std::ranges::sort(gbits, std::greater());
  return gbits;
} catch (const base::UsageError&) {
  throw base::UsageError(
      fmt::format("'{}' is not a list of ports; write counts and Gbit/s like 8x400, 2x100", text));
}

void set(Expectation& expectation, const std::string& name, const std::string& value) {
  if (value.empty()) throw base::UsageError("it has no value");
  if (is_among(kCounts, name)) {
    expectation.counts[name] = static_cast<double>(base::parse_integer(value, 0, 100'000));
  } else if (is_among(kSizes, name)) {
    expectation.counts[name] = static_cast<double>(base::parse_size(value));
    if (expectation.counts[name] < base::kMiB || options::number_in(value))
      throw base::UsageError(fmt::format("'{}' needs its units, as in 80G", value));
  } else if (is_among(kFlopRates, name) || is_among(kByteRates, name)) {
    expectation.rates[name] = parse_rate(value, is_among(kFlopRates, name));
  } else if (name == "hosts") {
    expectation.hosts = base::expand_hosts(value);
  } else if (name == "ports") {
    expectation.port_gbits = parse_ports(value);
  } else if (name == "gpu_model" || name == "cpu_model") {
    (name == "gpu_model" ? expectation.gpu_model : expectation.cpu_model) = value;
  } else if (is_among(kWords, name)) {
    expectation.versions[name] = value;
  } else {
    std::vector<std::string> names;
    const auto add = [&](const auto&... lists) {
      (names.insert(names.end(), lists.begin(), lists.end()), ...);
    };
    add(kCounts, kWords, kSizes, kFlopRates, kByteRates);
    throw base::UsageError("there is no such setting" +
                           options::suggestion(name, names, "", "the settings are " + base::join(names, ", ")));
  }
}

}  // namespace

options::Option expect_option() {
  return {"expect", "FILE",
          "Fail a node that has less hardware, or lower rates, than this file lists for its model. stallmap "
          "check --write-expect writes such a file."};
}

options::Option write_expect_option() {
  return {
      "write-expect", "FILE",
      "If the nodes passed, write their hardware and 85% of their rates to this file, for use with --expect."};
}

std::vector<ExpectRow> parse_expectations(const std::string& text, const std::string& path) {
  std::vector<ExpectRow> rows;
  for (options::Setting& setting : options::parse_settings(text, path)) {
    std::ranges::replace(setting.name, '-', '_');
    try {
      Expectation trial;
      set(trial, setting.name, setting.value);
    } catch (const base::UsageError& error) {
      throw base::UsageError(setting.origin + ": " + error.what());
    }
    rows.push_back({.model = setting.section, .name = setting.name, .value = setting.value});
  }
  if (rows.empty())
    throw base::UsageError(path + " expects nothing; stallmap check --write-expect writes such a file");
  return rows;
}

void store_expectations(record::RunRecord& record, const std::string& path) {
  const std::vector<ExpectRow> rows =
      parse_expectations(options::read_text_file(path, "file of --expect"), path);
  record::ProbeRecord& probe = record.probe(kExpectProbe);
  probe.status = record::probe_status::kPassed;
  probe.parameters["path"] = path;
  probe.tables["settings"] = record::to_table(rows);
}

std::vector<Expectation> stored_expectations(const record::RunRecord& record) {
  // What stands above the first heading holds for every model.
  const auto rows = record::stored_rows<ExpectRow>(record, kExpectProbe, "settings");
  Expectation common;
  for (const ExpectRow& row : rows) {
    if (row.model.empty()) set(common, row.name, row.value);
  }
  std::vector<Expectation> models;
  for (const ExpectRow& row : rows) {
    if (row.model.empty()) continue;
    auto own = std::ranges::find(models, row.model, &Expectation::model);
    if (own == models.end()) own = models.insert(own, common);
    own->model = row.model;
    set(*own, row.name, row.value);
  }
  return models.empty() && !rows.empty() ? std::vector{common} : models;
}

std::string ports_text(const std::vector<double>& gbits) {
  std::map<double, int, std::greater<>> counts;
  for (const double gbit : gbits) ++counts[gbit];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [gbit, count] : counts)
    parts.push_back(gbit > 0 ? fmt::format("{}x{:g}", count, gbit) : std::to_string(count));
  return parts.empty() ? "0" : base::join(parts, ", ");
}

std::string amount_text(const std::string& name, double value) {
  if (is_among(kCounts, name)) return fmt::format("{}", value);
  if (is_among(kSizes, name))
    return value < 10 * base::kGiB ? fmt::format("{:.0f}M", std::floor(value / base::kMiB))
                                   : fmt::format("{:.1f}G", std::floor(10 * value / base::kGiB) / 10);
  const auto power = static_cast<std::size_t>(std::clamp(std::log10(std::fmax(value, 1)) / 3, 1.0, 4.0));
  const double scaled = value / std::pow(1000.0, static_cast<double>(power));
  return fmt::format("{:.{}f} {}{}", scaled,
                     scaled < 10    ? 2
                     : scaled < 100 ? 1
                                    : 0,
                     std::string_view(" kMGT").at(power), is_among(kFlopRates, name) ? "FLOP/s" : "B/s");
}

}  // namespace stallmap::health

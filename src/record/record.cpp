#include "record/record.hpp"

#include <cmath>

namespace stallmap::record {

double number_of(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return NAN;
  if (const auto* whole = std::get_if<std::int64_t>(&found->second)) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&found->second);
  return real != nullptr ? *real : NAN;
}

std::string text_of(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  const auto* text = found == attributes.end() ? nullptr : std::get_if<std::string>(&found->second);
  return text != nullptr ? *text : "";
}

const Table& ProbeRecord::table(std::string_view table_name) const {
  static const Table none;
  const auto found = tables.find(table_name);
  return found == tables.end() ? none : found->second;
}

const ProbeRecord* RunRecord::find_probe(std::string_view name) const {
  for (const ProbeRecord& probe : probes) {
    if (probe.name == name) return &probe;
  }
  return nullptr;
}

ProbeRecord& RunRecord::probe(std::string_view name) {
  for (ProbeRecord& probe : probes) {
    if (probe.name == name) return probe;
  }
  probes.emplace_back().name = name;
  return probes.back();
}

}  // namespace stallmap::record

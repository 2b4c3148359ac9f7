#include "record/pcie_norms.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "record/outliers.hpp"

namespace stallmap::record {

namespace {

/// No link has more lanes than were wired, so the widest shows how the board is made.
double widest(const std::vector<PcieLink>& links) {
  double width = NAN;
  for (const PcieLink& link : links) width = std::fmax(width, link.width);
  return width;
}

}  // namespace

PcieNorms::PcieNorms(const std::vector<PcieLink>& links) {
  std::map<std::string, std::vector<PcieLink>> models;
  for (const PcieLink& link : links) {
    if (link.baseboard) models[link.model].push_back(link);
  }
  for (const auto& [model, own] : models)
    usual_[model] = {model, typical_of(Measure::rate, base::each(own, &PcieLink::generation)), widest(own)};
}

std::optional<Finding> PcieNorms::judge(const PcieLink& link) const {
  if (link.c2c) return std::nullopt;
  const PcieLink usual = link.baseboard && usual_.contains(link.model) ? usual_.at(link.model) : PcieLink{};
  const auto whose = [](double slot, double best) {
    return slot == best ? "its slot has" : "similar GPUs have";
  };
  if (const double best = std::fmax(link.slot_width, usual.width); link.width < best)
    return Finding{.kind = "narrow_pcie",
                   .severity = Severity::fail,
                   .text = fmt::format("its PCIe link has {}, and {} {}; reseat the GPU or its riser",
                                       base::counted(link.width, "lane"), whose(link.slot_width, best), best),
                   .part = Part::gpu_link,
                   .figures = {{"lanes", link.width}, {"best_lanes", best}}};
  if (const double best = std::fmax(link.slot_generation, usual.generation); link.generation < best)
    return Finding{.kind = "narrow_pcie",
                   .severity = Severity::warn,
                   .text = fmt::format("its PCIe link runs at Gen{}, and {} Gen{}", link.generation,
                                       whose(link.slot_generation, best), best),
                   .part = Part::gpu_link,
                   .figures = {{"generation", link.generation}, {"best_generation", best}}};
  return std::nullopt;
}

}  // namespace stallmap::record

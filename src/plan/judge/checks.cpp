#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "plan/judge/figures.hpp"

namespace stallmap::plan {
namespace {

using base::format_number;
using base::format_size;

std::string within(const Estimate& figure, double limit) {
  if (figure.high <= limit) return "yes";
  if (figure.low > limit) return "no";
  return std::isnan(figure.high) ? "unknown" : "at_risk";
}

std::string against(const Estimate& figure, double limit, double unit, const char* suffix) {
  if (std::isnan(figure.value)) return "the rate is unknown";
  return fmt::format("{1}{0} against {2}{0}{3}", suffix, format_number(figure.value / unit),
                     format_number(limit / unit),
                     std::isnan(figure.high)              ? ", but that is the best case"
                     : within(figure, limit) == "at_risk" ? ", which is within its range"
                                                          : "");
}

/// Judged by the run that is nearest in size, since storage can give less to more nodes.
PlanCheckRow check_storage(const PlanFigures& figures) {
  const Estimate demand = figures.of("storage_bytes_per_s");
  const MeasuredRun& run = *figures.run;
  if (std::isnan(demand.value))
    return {.check = "storage",
            .stall_case = figures.name,
            .result = "unknown",
            .text = std::isnan(run.timeline().sample_bytes) ? "the size of a sample is unknown"
                                                            : "the rate is unknown"};
  const record::StageRate& fetch = run.diagnosis.alone[record::Resource::storage];
  const double sample_bytes = run.timeline().sample_bytes;
  const double measured = sample_bytes * std::fmax(fetch.samples_per_s, run.diagnosis.end_to_end);
  const double supply =
      measured * std::min(static_cast<double>(figures.nodes) / static_cast<double>(run.nodes()), 1.0);
  const std::string text =
      fmt::format("the nodes will read {}/s, and {}/s was measured on {}", format_size(demand.value),
                  format_size(measured), base::counted(static_cast<std::size_t>(run.nodes()), "node"));
  const bool as_run = figures.nodes == run.nodes();
  // Storage did keep up with a rate that was measured or observed.
  if (as_run && figures.name == plan_case::kToday)
    return {.check = "storage",
            .stall_case = figures.name,
            .result = demand.value <= supply * (1 + 1e-9) ? "yes" : "unknown",
            .text = text};
  const std::string result = within(demand, supply);
  const bool is_its_limit = as_run && fetch.samples_per_s > 0 && !fetch.at_least;
  return {.check = "storage",
          .stall_case = figures.name,
          .result = is_its_limit || demand.value <= supply ? result : "unknown",
          .text = text};
}

PlanCheckRow check_power(const PlanFigures& figures, const Requirement& requirement) {
  if (std::isnan(requirement.node_power_w)) {
    const double gpus = figures.of("gpu_peak_power_w").value;
    return {
        .check = "power_cap",
        .stall_case = figures.name,
        .result = "unknown",
        .text = fmt::format("give a whole node's power with --node-power, since only the GPUs' draw under "
                            "synthetic work is measured{}",
                            gpus > requirement.power_cap_w
                                ? fmt::format("; that alone is {} kW, over the cap", format_number(gpus / 1e3))
                                : "")};
  }
  const Estimate power = figures.of("node_power_w");
  if (const double gpus = figures.of("gpu_peak_power_w").value; gpus > power.value)
    return {.check = "power_cap",
            .stall_case = figures.name,
            .result = "unknown",
            .text = fmt::format(
                "--node-power gives {} kW, but the GPUs alone drew {} kW; give a whole node's power",
                format_number(power.value / 1e3), format_number(gpus / 1e3))};
  return {.check = "power_cap",
          .stall_case = figures.name,
          .result = within(power, requirement.power_cap_w),
          .text = fmt::format(
              "{}; the cap allows {}", against(power, requirement.power_cap_w, 1e3, " kW"),
              base::counted(std::floor(requirement.power_cap_w / requirement.node_power_w), "node"))};
}

}  // namespace

void check_limits(const PlanFigures& figures, const Requirement& requirement,
                  std::vector<PlanCheckRow>& checks) {
  if (!std::isnan(requirement.deadline_seconds)) {
    const Estimate wall = figures.of("wall_seconds");
    checks.push_back(
        {.check = "deadline",
         .stall_case = figures.name,
         .result = within(wall, requirement.deadline_seconds),
         .text = fmt::format("on {}, {}", base::counted(static_cast<std::size_t>(figures.nodes), "node"),
                             against(wall, requirement.deadline_seconds, 3600, " h"))});
  }
  if (!std::isnan(requirement.budget))
    checks.push_back({.check = "budget",
                      .stall_case = figures.name,
                      .result = within(figures.of("cost"), requirement.budget),
                      .text = against(figures.of("cost"), requirement.budget, 1, "")});
  if (!std::isnan(requirement.power_cap_w)) checks.push_back(check_power(figures, requirement));
  checks.push_back(check_storage(figures));
}

PlanCheckRow check_gpu_memory(const MeasuredRun& run, const Requirement& requirement) {
  const double found = run.ladder() != nullptr ? run.ladder()->gpu_memory_bytes : NAN;
  const double room = std::isnan(requirement.gpu_memory_bytes) ? found : requirement.gpu_memory_bytes;
  // A job that lists its collectives may shard its weights.
  const double weights = run.timeline().mixed_collectives ? 0 : std::fmax(run.setting("gradient_bytes"), 0);
  const double batches = 2 * run.setting("batch_size") * std::fmax(run.setting("tensor_bytes"), 0);
  const double least = 2 * weights + batches;
  const bool given = !std::isnan(requirement.job_gpu_memory_bytes);
  const double need = given ? requirement.job_gpu_memory_bytes : least;
  const std::string needs =
      given          ? "your job takes " + format_size(need)
      : weights == 0 ? fmt::format("at least {} for two batches, beside the weights, which are not known",
                                   format_size(least))
                     : fmt::format("at least {} (2 x {} for weights and gradient + {} for two batches)",
                                   format_size(least), format_size(weights), format_size(batches));
  if (std::isnan(room))
    return {.check = "gpu_memory",
            .stall_case = "",
            .result = "unknown",
            .text = needs + ", and the GPU's size is not in the file; give --gpu-memory"};
  const std::string text = fmt::format("{} of {}", needs, format_size(room));
  if (given || need > room)
    return {.check = "gpu_memory", .stall_case = "", .result = need > room ? "no" : "yes", .text = text};
  return {.check = "gpu_memory",
          .stall_case = "",
          .result = "unknown",
          .text = text + "; activations and optimiser state were not measured, so give --job-gpu-memory"};
}

}  // namespace stallmap::plan

#include "plan/judge/figures.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/collective.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "plan/judge/thresholds.hpp"
#include "record/record.hpp"
#include "record/telemetry_rows.hpp"
#include "workload/judge.hpp"

namespace stallmap::plan {
namespace {

using base::format_number;
using base::format_size;
constexpr double kHour = 3600;

/// The mean over the GPUs, from the least to the most. Unknown unless every GPU has a figure.
Estimate over_gpus(const std::vector<double>& values) {
  const double mean = base::mean(values);
  return std::isnan(mean) ? Estimate{}
                          : Estimate{mean, *std::ranges::min_element(values), base::maximum(values)};
}

/// What one node sends in a step, at the least.
double wire_bytes(const MeasuredRun& run, std::int64_t nodes) {
  if (nodes == 1) return 0;
  if (run.timeline().mixed_collectives)
    return run.nodes() == 1 || run.ladder() == nullptr ? NAN : run.ladder()->wire_bytes_per_step;
  return run.setting("gradient_bytes") *
         base::bus_factor(base::Collective::all_reduce, static_cast<std::size_t>(nodes));
}

}  // namespace

PlanFigures::PlanFigures(const Scaling& scaling, const Requirement& requirement, bool stalled)
    : name(stalled ? plan_case::kToday : plan_case::kNoStall) {
  choose_nodes(scaling, requirement, stalled);
  run = &scaling.nearest(nodes);
  const double each = static_cast<double>(run->timeline().ranks.size()) / static_cast<double>(run->nodes());
  const double gpus = static_cast<double>(nodes) * each;
  add("gpus", Estimate::exactly(gpus), "count", rows.back().basis,
      fmt::format("{} x {:g} on each", base::counted(nodes, "node"), each));
  const Scaling::Rate& rate = scaling.rate(nodes, stalled);
  add("samples_per_s", rate.samples_per_s, "samples/s", rate.basis, rate.how);
  const Estimate wall = add("wall_seconds", rate.samples_per_s.inverse() * requirement.work(), "s", rate.basis,
                            fmt::format("{} samples / {} samples/s", format_number(requirement.work()),
                                        format_number(rate.samples_per_s.value)));
  const Estimate hours =
      add("gpu_hours", wall * (gpus / kHour), "GPU-hours", rate.basis,
          fmt::format("{} x {} h", base::counted(gpus, "GPU"), format_number(wall.value / kHour)));
  add("cost", hours * requirement.price, "currency", rate.basis,
      std::isnan(requirement.price)
          ? "give the price of a GPU-hour with --price"
          : fmt::format("{} GPU-hours x {:g}", format_number(hours.value), requirement.price));
  add_demands(rate, requirement);
  add_power(rate, requirement, stalled);
}

Estimate PlanFigures::of(const std::string& quantity) const {
  const auto row = std::ranges::find(rows, quantity, &PlanRow::quantity);
  return row == rows.end() ? Estimate{} : Estimate{row->value, row->low, row->high};
}

Estimate PlanFigures::add(const char* quantity, const Estimate& figure, const char* units,
                          const std::string& basis, const std::string& arithmetic) {
  const bool lacks_rate = basis == "unknown" && std::string_view(quantity) != "samples_per_s";
  rows.push_back({.quantity = quantity,
                  .stall_case = name,
                  .value = figure.value,
                  .low = figure.low,
                  .high = figure.high,
                  .units = units,
                  .basis = std::isnan(figure.value) ? "unknown" : basis,
                  .arithmetic = lacks_rate ? "the rate is unknown" : arithmetic});
  return figure;
}

void PlanFigures::choose_nodes(const Scaling& scaling, const Requirement& requirement, bool stalled) {
  Estimate needed;
  std::string basis;
  if (const double wanted = requirement.work() / requirement.deadline_seconds; !std::isnan(wanted)) {
    needed = {scaling.nodes_for(wanted, stalled, &Estimate::value),
              scaling.nodes_for(wanted, stalled, &Estimate::high),
              scaling.nodes_for(wanted, stalled, &Estimate::low)};
    basis = scaling.rate(std::isnan(needed.value) ? 1 : std::llround(needed.value), stalled).basis;
    add("nodes_needed", needed, "count", basis,
        fmt::format("{} {} samples / {} h = {} samples/s",
                    std::isnan(needed.value) ? "no number is expected to reach" : "the fewest that reach",
                    format_number(requirement.work()), format_number(requirement.deadline_seconds / kHour),
                    format_number(wanted)));
  }
  const bool for_deadline = !requirement.nodes && !std::isnan(needed.value);
  nodes = requirement.nodes.value_or(for_deadline ? std::llround(needed.value) : scaling.largest().nodes());
  add("nodes", Estimate::exactly(static_cast<double>(nodes)), "count",
      requirement.nodes ? "given"
      : for_deadline    ? basis
                        : "measured",
      requirement.nodes ? "--nodes"
      : for_deadline    ? "as needed for the deadline"
                        : "as in the largest run");
}

void PlanFigures::add_demands(const Scaling::Rate& rate, const Requirement& requirement) {
  const double sample_bytes = run->timeline().sample_bytes;
  const std::string no_size = "the size of a sample was not recorded";
  const std::string samples_per_s = format_number(rate.samples_per_s.value);
  add("storage_bytes_per_s", rate.samples_per_s * sample_bytes, "bytes/s", rate.basis,
      std::isnan(sample_bytes) ? no_size
                               : fmt::format("{} samples/s x {}", samples_per_s, format_size(sample_bytes)));
  const double batch = of("gpus").value * run->timeline().batch_size;
  const double sent = wire_bytes(*run, nodes);
  add("network_bytes_per_s", rate.samples_per_s * (sent / batch), "bytes/s", rate.basis,
      std::isnan(sent) ? "the run did not record what its collectives send between nodes"
                       : fmt::format("{} samples/s / {} in a step x {} that each node sends and receives in it",
                                     samples_per_s, format_number(batch), format_size(sent)));
  const double checkpoint = std::fmax(run->setting("checkpoint_bytes"), 0);
  const record::ProbeRecord* data = run->record.find_probe(workload::kDataProbe);
  add("stored_bytes", Estimate::exactly(requirement.samples * sample_bytes + checkpoint), "bytes",
      data != nullptr && record::number_of(data->parameters, "synthetic") == 1 ? "modelled" : "measured",
      std::isnan(sample_bytes)
          ? no_size
          : fmt::format("{} samples x {}{}", format_number(requirement.samples), format_size(sample_bytes),
                        checkpoint > 0 ? " + one checkpoint of " + format_size(checkpoint) : ""));
}

void PlanFigures::add_power(const Scaling::Rate& rate, const Requirement& requirement, bool stalled) {
  const attribution::Ladder* ladder = run->ladder();
  std::vector<record::TelemetryRow> telemetry;
  if (stalled) {
    telemetry = record::stored_rows<record::TelemetryRow>(run->record, record::kStepsProbe, "telemetry");
  } else if (ladder != nullptr) {
    telemetry = ladder->gpu_telemetry;
  }
  // The median of the readings would miss the bursts of a GPU that mostly waits.
  const Estimate draw = over_gpus(
      base::each(telemetry, [](const record::TelemetryRow& row) { return row.energy_j / row.seconds; }));
  const Estimate sampled = over_gpus(base::each(telemetry, &record::TelemetryRow::power_w));
  Estimate peak = over_gpus(base::each(telemetry, &record::TelemetryRow::peak_power_w));
  Estimate watts = std::isnan(draw.value) ? Estimate{sampled.value, sampled.low, peak.high} : draw;
  std::string none = run->timeline().emulated        ? "no GPU ran"
                     : !stalled && ladder == nullptr ? "the GPUs never ran without their stalls"
                                                     : "not every GPU reported its power";
  if (std::ranges::any_of(telemetry, [](const record::TelemetryRow& row) {
        return row.samples > 0 && row.seconds < threshold::kLeastPowerSeconds;
      })) {
    watts = peak = {};
    none = "the probe was too short to read the power; give stallmap run a longer --time";
  }
  const Estimate hours = of("gpu_hours");
  const double gpus = of("gpus").value;
  add("gpu_energy_j", hours * watts * kHour, "J", rate.basis,
      std::isnan(watts.value)
          ? none
          : fmt::format("{} GPU-hours x {} W{}", format_number(hours.value), format_number(watts.value),
                        ladder != nullptr ? " under synthetic work" : ""));
  add("gpu_peak_power_w", peak * gpus, "W", nodes == run->nodes() ? "measured" : "extrapolated",
      std::isnan(peak.value) ? none
                             : fmt::format("{} x {} W, the mean of their highest readings",
                                           base::counted(gpus, "GPU"), format_number(peak.value)));
  const double power = static_cast<double>(nodes) * requirement.node_power_w;
  const std::string lacking = "give a whole node's power with --node-power";
  add("node_power_w", Estimate::exactly(power), "W", "given",
      std::isnan(power)
          ? lacking
          : fmt::format("{} x {} W", base::counted(nodes, "node"), format_number(requirement.node_power_w)));
  add("node_energy_j", of("wall_seconds") * power, "J", rate.basis,
      std::isnan(power) ? lacking
                        : fmt::format("{} W x {} h, if the nodes draw that throughout", format_number(power),
                                      format_number(of("wall_seconds").value / kHour)));
}

}  // namespace stallmap::plan

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "record/gpu_health.hpp"
#include "run/judge/findings.hpp"
#include "run/judge/thresholds.hpp"

namespace stallmap::run {

void add_slow_gpus(const RunEvidence& evidence, std::vector<record::Finding>& findings) {
  const std::vector<double> means =
      base::each(evidence.pipeline.value().ranks, &record::StepCosts::compute_seconds);
  const double median = base::low_median(means);
  const record::GpuEvidence telemetry(*evidence.record, run_probe::kPipeline);
  for (std::size_t rank = 0; rank < means.size(); ++rank) {
    const double noise =
        base::standard_error(base::each(evidence.steps[rank], &record::StepCosts::compute_seconds));
    if (!(means[rank] > run_threshold::kSlowGpu * median && means[rank] - median > 3 * noise)) continue;
    const record::RankRow& gpu = evidence.ranks[rank];
    findings.push_back({"slow_gpu",
                        record::Severity::warn,
                        fmt::format("The step on {} runs at {:.2f} of the median GPU's rate. {}",
                                    record::gpu_label(gpu), median / means[rank], telemetry.sentence(rank)),
                        {gpu.host},
                        gpu.gpu_uuid});
  }
}

void add_gpu_bound(const RunEvidence& evidence, double compute_seconds, record::Diagnosis& diagnosis) {
  const double memory_share =
      std::min(evidence.parameter(run_probe::kGpu, "memory_seconds") / compute_seconds, 1.0);
  if (std::isnan(memory_share)) return;
  diagnosis.gpu_bound = memory_share > 0.5 ? "memory" : "arithmetic";
  std::string text = fmt::format("Memory-bound kernels take {} of the GPU's step, and GEMMs the rest.",
                                 base::format_percent(memory_share));
  const record::GpuEvidence telemetry(*evidence.record, run_probe::kPipeline);
  if (const record::TelemetryRow* row = telemetry.row(0);
      row != nullptr && !std::isnan(row->dram_activity + row->tensor_activity)) {
    text += fmt::format(" The first GPU's memory was {} busy, and its tensor cores {}.",
                        base::format_percent(row->dram_activity), base::format_percent(row->tensor_activity));
  }
  if (record::number_of(evidence.record->settings, "gpu_rate_is_input") == 1) {
    text +=
        " That mix is stallmap's own; give --flops-per-sample and --device-bytes-per-sample for your model's.";
  }
  diagnosis.findings.push_back({"gpu_bound", record::Severity::info, text});
}

}  // namespace stallmap::run

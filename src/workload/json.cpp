#include "output/json.hpp"
#include "base/text.hpp"
#include "workload/judge.hpp"

namespace stallmap::workload {

namespace {

output::Json workload_of(const record::Attributes& settings) {
  output::Json workload{{"name", output::attribute(settings, "workload")}};
  for (const char* name :
       {"data",        "batch_size",           "sample_bytes",       "step_seconds", "gradient_bytes",
        "prep",        "read_threads",         "prefetch",           "prep_threads", "format",
        "files",       "samples_per_file",     "tensor_bytes",       "collectives",  "checkpoint_bytes",
        "num_workers", "persistent_workers",   "sample_cpu_seconds", "parameters",   "bubble_ratio",
        "samples",     "unpacked_sample_bytes"}) {
    workload[name] = output::attribute(settings, name);
  }
  workload["overlap"] = record::number_of(settings, "overlap") == 1;
  workload["samples_counted"] = record::number_of(settings, "samples_counted") == 1;
  for (const std::string list : {"assumed", "ignored"}) {
    const std::string text = base::printable(record::text_of(settings, "workload_" + list));
    workload[list] = text.empty() ? std::vector<std::string>{} : base::split(text, '\n');
  }
  return workload;
}

}  // namespace

void add_workload_keys(output::Json& summary, const record::RunRecord& record,
                       const record::Diagnosis& /*diagnosis*/) {
  summary["workload"] = workload_of(record.settings);
}

}  // namespace stallmap::workload

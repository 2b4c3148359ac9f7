#include "app/summary_output.hpp"
#include "diagnose/diagnose.hpp"
#include "results/schema.hpp"

namespace stallmap::app {
namespace {

core::ExitStatus report(const formats::Settings& settings) {
  const std::string path = settings.text("FILE").value();
  core::RunRecord record = results::load(path);
  if (const auto observed = settings.parsed("observed-rate", core::parse_amount))
    record.settings["observed_samples_per_s"] = *observed;
  const core::Diagnosis diagnosis = unless_damaged(path, [&] { return diagnose::diagnose(record); });
  SummaryOutput(settings, path).write(record, diagnosis, path);
  return core::ExitStatus::ok;
}

}  // namespace

Command report_command() {
  std::vector<Option> options = summary_options();
  options.push_back({"observed-rate", "SAMPLES/S", "Your real job's rate, to check the run against"});
  return {.name = "report",
          .summary = "Print a run's summary again, diagnosed afresh from its raw samples",
          .operands = {"FILE"},
          .examples = {"stallmap report results.h5", "stallmap report results.h5 --json - | jq .verdict"},
          .groups = {{"Options", options}},
          .offline = report};
}

}  // namespace stallmap::app

#include "app/summary_output.hpp"
#include "diagnose/diagnose.hpp"
#include "results/schema.hpp"

namespace stallmap::app {
namespace {

core::ExitStatus report(const formats::Settings& settings) {
  const std::string path = settings.text("FILE").value();
  const core::RunRecord record = results::load(path);
  core::Diagnosis diagnosis;
  try {
    diagnosis = diagnose::diagnose(record);
  } catch (const std::exception& error) {
    throw core::UsageError(path + " is damaged: " + error.what());
  }
  SummaryOutput(settings, path).write(record, diagnosis, path);
  return core::ExitStatus::ok;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Print a run's summary again, diagnosed afresh from its raw samples",
          .operands = {"FILE"},
          .examples = {"stallmap report results.h5", "stallmap report results.h5 --json - | jq .verdict"},
          .groups = {{"Options", summary_options()}},
          .offline = report};
}

}  // namespace stallmap::app

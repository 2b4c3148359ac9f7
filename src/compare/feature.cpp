#include "compare/compare.hpp"
#include "compare/judge.hpp"
#include "compare/options.hpp"
#include "compare/rows.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"

namespace stallmap::compare {
namespace {

base::ExitStatus compare(const session::Features& features, const options::Settings& settings) {
  const std::string old = settings.text("OLD").value();
  const std::string now = settings.text("NEW").value();
  record::RunRecord record;
  record.settings = {{"old", old}, {"new", now}};
  store_thresholds(record, settings);
  load_comparable(features, old, now).store(record, kBaselineProbe);
  load_comparable(features, now).store(record, kCurrentProbe);
  const record::Diagnosis diagnosis =
      session::conclude_offline(features, settings, std::move(record), "compare", false);
  const base::ExitStatus status = session::exit_status(diagnosis);
  // A script must not take "nothing could be compared" for "nothing fell".
  return status == base::ExitStatus::ok && diagnosis.table("changes").rows() == 0 ? base::ExitStatus::usage
                                                                                  : status;
}

}  // namespace

session::Feature feature() {
  return {
      .command =
          {.name = "compare",
           .summary = "Compare two runs: say what changed, and what got slower",
           .operands = {"OLD", "NEW"},
           .examples = {"stallmap compare before.h5 after.h5", "stallmap compare nightly/ tonight.h5 --json -"},
           .groups = {threshold_options(), {"Summary options", session::summary_options()}},
           .notes =
               {"OLD and NEW are results files. OLD may also be a folder of earlier results, whose history",
                "then shows how much each rate varies."}},
      .offline = compare,
      .judge = diagnose_compare,
      .add_reference = add_reference};
}

}  // namespace stallmap::compare

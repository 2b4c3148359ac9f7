#include <ctime>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "plan/judge.hpp"
#include "plan/plan.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"

namespace stallmap::plan {
namespace {

/// "20%" or "0.2".
double parse_margin(const std::string& text) {
  const double margin = base::parse_share(text);
  if (!text.ends_with('%') && margin >= 1)
    throw base::UsageError("'" + text + "' is ambiguous; write it like 20% or 0.2");
  return margin;
}

/// "700W", "10.2kW" or "1MW". The unit is needed, since people think in any of them.
double parse_power(const std::string& text) {
  if (!base::lower_case(text).ends_with('w') || text.ends_with("mW"))
    throw base::UsageError("'" + text + "' is not a power; give a unit, as in 700W, 10.2kW or 1MW");
  return base::parse_amount(text.substr(0, text.size() - 1));
}

Requirement read_requirement(const options::Settings& settings) {
  if (!settings.has("samples"))
    throw base::UsageError("plan needs --samples, the number of samples in an epoch, such as 1.28M");
  if (settings.has("budget") && !settings.has("price"))
    throw base::UsageError("--budget needs --price, the cost of a GPU-hour");
  const auto amount = [&](const char* name) { return settings.parsed(name, base::parse_amount).value_or(NAN); };
  const auto bytes = [&](const char* name) {
    return settings.has(name) ? static_cast<double>(settings.size(name).value()) : NAN;
  };
  return {.samples = amount("samples"),
          .epochs = settings.has("epochs") ? amount("epochs") : 1,
          .margin = settings.parsed("margin", parse_margin).value_or(0),
          .nodes = settings.integer("nodes", 1, 1'000'000),
          .deadline_seconds = settings.duration("deadline").value_or(base::Seconds(NAN)).count(),
          .price = amount("price"),
          .budget = amount("budget"),
          .power_cap_w = settings.parsed("power-cap", parse_power).value_or(NAN),
          .node_power_w = settings.parsed("node-power", parse_power).value_or(NAN),
          .gpu_memory_bytes = bytes("gpu-memory"),
          .job_gpu_memory_bytes = bytes("job-gpu-memory")};
}

MeasuredRuns read_runs(const session::Features& features, const options::Settings& settings) {
  std::vector<std::string> paths;
  for (const std::string& given : base::split(settings.text("FILE...").value(), '\0')) {
    const std::vector<std::string> own = session::results_files(given);
    if (own.empty()) throw base::UsageError(given + " holds no results file");
    paths.insert(paths.end(), own.begin(), own.end());
  }
  const auto observed = settings.parsed("observed-rate", base::parse_amount);
  if (observed && paths.size() > 1)
    throw base::UsageError(
        "--observed-rate is for one file; store it in that one with stallmap report FILE --observed-rate RATE "
        "--output NEW.h5");
  MeasuredRuns runs;
  for (const std::string& path : paths) {
    if (settings.has("json") && base::same_file(*settings.text("json"), path))
      throw base::UsageError("--json is a file to be read; give it another name");
    record::RunRecord record = features.load(path);
    // A plan scales the user's rate even if the run does not reproduce it, so the run is judged without it.
    const double rate = observed.value_or(record::number_of(record.settings, "observed_samples_per_s"));
    record.settings.erase("observed_samples_per_s");
    runs.push_back(session::unless_damaged(path, [&] {
      record::Diagnosis diagnosis = features.diagnose(record);
      std::optional<attribution::Evidence> evidence = features.evidence(record);
      return std::make_unique<MeasuredRun>(path, std::move(record), std::move(diagnosis), std::move(evidence));
    }));
    if (!std::isnan(rate)) runs.back()->record.settings["observed_samples_per_s"] = rate;
  }
  return runs;
}

base::ExitStatus plan(const session::Features& features, const options::Settings& settings) {
  const Requirement requirement = read_requirement(settings);
  const MeasuredRuns runs = read_runs(features, settings);
  record::RunRecord record;
  session::stamp(record, "plan", std::time(nullptr));
  record.status = record::run_status::kComplete;
  record.settings = {{"device", record::text_of(runs.front()->record.settings, "device")},
                     {"samples", requirement.samples},
                     {"epochs", requirement.epochs},
                     {"margin", requirement.margin},
                     {"deadline_seconds", requirement.deadline_seconds},
                     {"price", requirement.price},
                     {"budget", requirement.budget},
                     {"power_cap_w", requirement.power_cap_w},
                     {"node_power_w", requirement.node_power_w}};
  const record::Diagnosis diagnosis =
      session::unless_damaged(runs.front()->path, [&] { return plan(runs, requirement); });
  session::SummaryOutput(settings, "").write(features, record, diagnosis, "");
  return base::ExitStatus::ok;
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup job{
      "The job",
      {{"samples", "NUMBER", "Samples in an epoch, as 1281167 or 1.28M (needed)"},
       {"epochs", "NUMBER", "Passes over them (default 1)"},
       {"margin", "FRACTION", "Added to the work, as 20% (default none)"},
       {"nodes", "N", "Plan for so many (default: as the deadline needs, or else as the largest run had)"},
       {"observed-rate", "SAMPLES/S",
        "Your real job's rate on the run's nodes, which is preferred to the measured one"},
       {"job-gpu-memory", "SIZE", "The most memory that your job takes on a GPU"}}};
  const options::OptionGroup limits{
      "Limits and prices",
      {{"deadline", "DURATION", "The longest that it may take, as 72h or 14d"},
       {"price", "AMOUNT", "The cost of a GPU-hour, in any currency"},
       {"budget", "AMOUNT", "The most that it may cost"},
       {"power-cap", "POWER", "The most that its nodes may draw, as 400kW"},
       {"node-power", "POWER", "What one whole node draws under your job, as 10.2kW"},
       {"gpu-memory", "SIZE", "A GPU's memory (default: as the run found)"}}};
  return {.command =
              {.name = "plan",
               .summary = "Work out the nodes, time, cost and energy that a job needs, from one run or a sweep",
               .operands = {"FILE..."},
               .examples = {"stallmap plan results.h5 --samples 1.28M --epochs 90 --price 2.5",
                            "stallmap plan stallmap-sweep-48211/ --samples 400M --deadline 14d --margin 20%"},
               .groups = {job, limits, {"Options", session::summary_options()}}},
          .offline = plan,
          .printer = {plan_text}};
}

}  // namespace stallmap::plan

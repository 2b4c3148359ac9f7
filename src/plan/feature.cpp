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
      {{"samples", "NUMBER",
        "Give the number of samples in one epoch, as in 1281167 or 1.28M. k, M and G are decimal here. This "
        "option is required."},
       {"epochs", "NUMBER", "Train for this many epochs. Default 1."},
       {"margin", "FRACTION",
        "Add this share to the work, as in 20%, for start-up, evaluation and restarts. Default 0."},
       {"nodes", "N",
        "Plan for this many nodes. Default: the fewest that meet --deadline, or else as many as the largest "
        "run had."},
       {"observed-rate", "SAMPLES/S",
        "Give your real job's rate on the run's nodes. The plan then uses it in place of the measured rate."},
       {"job-gpu-memory", "SIZE",
        "Give the most memory that your job takes on one GPU, to check that it fits."}}};
  const options::OptionGroup limits{
      "Limits and prices",
      {{"deadline", "DURATION", "Find the fewest nodes that finish within this time, as in 72h or 14d."},
       {"price", "AMOUNT", "Give the price of one GPU-hour, in any currency, to get the job's cost."},
       {"budget", "AMOUNT", "Check that the job costs at most this much. It needs --price."},
       {"power-cap", "POWER",
        "Check that the job's nodes draw at most this much, as in 400kW. It is judged by --node-power."},
       {"node-power", "POWER", "Give the power that one whole node draws under your job, as in 10.2kW."},
       {"gpu-memory", "SIZE", "Give the memory of one GPU. Default: what the run found."}}};
  return {
      .command =
          {.name = "plan",
           .summary = "Work out the nodes, time, cost and energy that a training job will need",
           .operands = {"FILE..."},
           .examples = {"stallmap plan results.h5 --samples 1.28M --epochs 90 --price 2.5",
                        "stallmap plan stallmap-sweep-48211/ --samples 400M --deadline 14d --margin 20%"},
           .groups = {job, limits, {"Summary options", session::summary_options()}},
           .notes = {"Each FILE is a results file of run, watch or import trace, or a folder of them. Several",
                     "files must be of one workload on different numbers of nodes."}},
      .offline = plan,
      .printer = {plan_text},
      .add_reference = add_reference};
}

}  // namespace stallmap::plan

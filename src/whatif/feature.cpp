#include "base/host_list.hpp"
#include "output/json.hpp"
#include "session/summary_output.hpp"
#include "whatif/judge.hpp"
#include "whatif/whatif.hpp"
#include "workload/judge.hpp"

namespace stallmap::whatif {
namespace {

double parse_factor(const std::string& text) {
  const double factor = base::parse_amount(text.ends_with('x') ? text.substr(0, text.size() - 1) : text);
  if (factor < 1e-3 || factor > 1e6)
    throw base::UsageError("'" + text + "' is not a factor from 0.001 to 1000000");
  return factor;
}

base::ExitStatus whatif(const session::Features& features, const options::Settings& settings) {
  attribution::Scenario scenario{
      .nodes = settings.integer("nodes", 2, 1'000'000),
      .cached = settings.parsed("cache", base::parse_fraction),
      .workers = settings.integer("workers", 0, 512),
      .repaired = settings.parsed("repair", base::expand_hosts).value_or(std::vector<std::string>{}),
      .excluded = settings.parsed("exclude", base::expand_hosts).value_or(std::vector<std::string>{})};
  if (scenario.nodes && !scenario.excluded.empty())
    throw base::UsageError("--nodes and --exclude each set the job's size; give --repair with --nodes");
  for (const record::Resource resource : record::kResources)
    scenario.factors[resource] = settings.parsed(name_of(resource), parse_factor);
  const std::string path = settings.text("FILE").value();
  record::RunRecord record = features.load(path);
  const record::Diagnosis diagnosis = session::unless_damaged(
      path, [&] { return explore(record, features.diagnose(record), features.evidence(record), scenario); });
  record.command = "whatif";
  session::SummaryOutput(settings, path).write(features, record, diagnosis, path);
  return base::ExitStatus::ok;
}

void add_json(output::Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  workload::add_workload_keys(summary, record, diagnosis);
  output::add_verdict_keys(summary, record, diagnosis);
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup changes{
      "Changes",
      {{"storage", "FACTOR", "Predict the rate if every node read this many times as fast."},
       {"cpu", "FACTOR", "Predict the rate if every rank had this many times the CPU."},
       {"network", "FACTOR", "Predict the rate if the all-reduce were this many times as fast."},
       {"gpu", "FACTOR", "Predict the rate if every GPU were this many times as fast."},
       {"nodes", "N",
        "Extrapolate to this many nodes, with the same batch on each rank. It needs the results of run on two "
        "nodes or more, with no checkpoints, groups or all-to-alls."},
       {"cache", "FRACTION",
        "Predict the rate if each node's memory held this share of the data, as in 0.5 or 50%."},
       {"workers", "N",
        "Predict the rate if the DataLoader had num_workers=N. It needs the results of watch, or of run "
        "--workers."},
       {"repair", "HOSTS", "Predict the rate if these hosts were as fast as the typical one."},
       {"exclude", "HOSTS",
        "Predict the rate if the job ran without these hosts, with the same batch on each rank."}}};
  return {
      .command =
          {.name = "whatif",
           .summary = "Predict a measured job's rate on other hardware, and how much would remove each stall",
           .operands = {"FILE"},
           .examples = {"stallmap whatif results.h5 --storage 3 --cpu 1.5",
                        "stallmap whatif results.h5 --nodes 64 --cache 50%",
                        "stallmap whatif watched.h5 --repair gpu017 --workers 8"},
           .groups = {changes, {"Summary options", session::summary_options()}},
           .notes =
               {"FILE is a results file of run, watch or import trace. Each change is predicted alone, and",
                "then all together. With no change given, each of storage, CPU, network and GPU is doubled."}},
      .offline = whatif,
      .printer = {what_if_text, add_json},
      .add_reference = add_reference};
}

}  // namespace stallmap::whatif

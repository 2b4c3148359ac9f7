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
      "Changes (default: each of the four resources doubled)",
      {{"storage", "FACTOR", "Every node reads this many times as fast"},
       {"cpu", "FACTOR", "Every rank has this many times the CPU"},
       {"network", "FACTOR", "The all-reduce is this many times as fast"},
       {"gpu", "FACTOR", "Every GPU is this many times as fast"},
       {"nodes", "N", "The job has this many nodes; an extrapolation"},
       {"cache", "FRACTION", "Each node's memory holds this share of the data, as 0.5 or 50%"},
       {"workers", "N", "The DataLoader has num_workers=N; for the results of watch, or of run --workers"},
       {"repair", "HOSTS", "These nodes are mended, or replaced by ones like the others"},
       {"exclude", "HOSTS", "The job runs without these nodes, and so on fewer"}}};
  return {
      .command = {.name = "whatif",
                  .summary = "Predict a run's rate on other hardware, and the least that removes each stall",
                  .operands = {"FILE"},
                  .examples = {"stallmap whatif results.h5 --storage 3 --cpu 1.5",
                               "stallmap whatif results.h5 --nodes 64 --cache 50%",
                               "stallmap whatif watched.h5 --repair gpu017 --workers 8"},
                  .groups = {changes, {"Options", session::summary_options()}}},
      .offline = whatif,
      .printer = {what_if_text, add_json}};
}

}  // namespace stallmap::whatif

#include "session/job_settings.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"
#include "site/files.hpp"
#include "site/judge.hpp"
#include "site/site.hpp"

namespace stallmap::site {
namespace {

base::ExitStatus show(const session::Features& features, const options::Settings& settings) {
  record::RunRecord record;
  store_topology(record, settings.text("FILE").value(), settings);
  return session::exit_status(
      session::conclude_offline(features, settings, std::move(record), "topology", false));
}

}  // namespace

session::Feature feature() {
  std::vector<options::Option> options = session::summary_options();
  options.push_back(session::topology_name_option());
  return {.command = {.name = "topology",
                      .summary = "Read a Slurm topology and show it",
                      .operands = {"FILE"},
                      .examples = {"stallmap topology /etc/slurm/topology.conf",
                                   "scontrol show topology | stallmap topology /dev/stdin"},
                      .groups = {{"Options", options}}},
          .offline = show,
          .judge = diagnose_topology,
          .printer = {topology_text}};
}

}  // namespace stallmap::site

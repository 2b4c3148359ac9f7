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
  return {
      .command =
          {.name = "topology",
           .summary = "Read a Slurm topology file, and show its switches and nodes",
           .operands = {"FILE"},
           .examples = {"stallmap topology /etc/slurm/topology.conf",
                        "scontrol show topology | stallmap topology /dev/stdin"},
           .groups = {{"Options", {session::topology_name_option()}},
                      {"Summary options", session::summary_options()}},
           .notes =
               {"FILE is Slurm's topology.conf or topology.yaml, or the output of scontrol show topology."}},
      .offline = show,
      .judge = diagnose_topology,
      .printer = {topology_text},
      .add_reference = add_reference};
}

}  // namespace stallmap::site

#include <unistd.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "check/check.hpp"
#include "check/judge.hpp"
#include "check/probes.hpp"
#include "check/rows.hpp"
#include "health/expectation.hpp"
#include "options/command_line.hpp"
#include "options/settings_file.hpp"
#include "options/text_file.hpp"
#include "output/exports.hpp"
#include "record/schema.hpp"
#include "session/job_settings.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"
#include "world/mpi_start.hpp"
#include "world/signals.hpp"

namespace stallmap::check {
namespace {

using namespace std::chrono_literals;

options::Settings with_config(const session::Features& features, const options::Settings& typed) {
  options::Settings settings;
  if (const auto path = typed.text("config"))
    settings.add(
        options::settings_for(features.find("check")->command, features.commands(),
                              options::parse_settings(options::read_text_file(*path, "config file"), *path)));
  for (const auto& entry : typed.all()) settings.add({entry.second});
  return settings;
}

Request request_of(const options::Settings& settings) {
  const auto level = static_cast<int>(settings.integer("level", 1, 3).value_or(1));
  // Slurm gives a prolog the node's name, which need not be the host's.
  const bool in_hook = !base::environment_variable("SLURM_STEP_ID");
  // Without that daemon, the driver first starts every GPU, which can take over half a minute.
  const bool persistent = ::access("/run/nvidia-persistenced/socket", F_OK) == 0;
  Request request{
      in_hook ? base::environment_variable("SLURMD_NODENAME").value_or(world::host_name()) : world::host_name(),
      level,
      settings.duration("time").value_or(level == 3 ? 300s : 45s),
      settings.duration("timeout").value_or(30s),
      settings.duration("timeout").value_or(persistent ? 30s : 120s),
      session::nics_of(settings)};
  if (level > 1 && request.time < 8s)
    throw base::UsageError("--time is too short for the tests; give --time 8s or more");
  if (request.timeout < 1s)
    throw base::UsageError("--timeout: under 1s, a busy node would pass for a hung one");
  return request;
}

void measure(const Request& request, record::RunRecord& record) {
  const base::TimePoint began = base::now();
  world::catch_stop_signals();
  record.status = record::run_status::kComplete;
  try {
    survey_node(request, record);
    if (request.level > 1) {
      load_gpus(request, began + request.time - std::min<base::Seconds>(0.15 * request.time, 10s), record);
      loop_ports_back(request, began + request.time, record);
    }
  } catch (const base::Error& error) {
    if (error.status() != base::ExitStatus::interrupted) throw;
    record.status = record::run_status::kInterrupted;
    record.error = error.what();
  }
  record.elapsed_seconds = (base::now() - began).count();
}

/// A node that is at fault must be told as such, whatever else goes wrong.
base::ExitStatus status_of(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const std::string result = record::rows_of<CheckRow>(diagnosis, "check").at(0).result;
  if (result == "fail") return base::ExitStatus::finding;
  if (record.status == record::run_status::kInterrupted) return base::ExitStatus::interrupted;
  return result == "pass" ? base::ExitStatus::ok : base::ExitStatus::usage;
}

base::ExitStatus run_check(const session::Features& features, const options::Settings& typed) {
  const options::Settings settings = with_config(features, typed);
  const Request request = request_of(settings);
  record::RunRecord record;
  session::stamp(record, "check", std::time(nullptr));
  record.command_line =
      options::shell_line(base::split(base::read_start("/proc/self/cmdline", 65536).value_or(""), '\0'));
  record.settings = {{"level", std::int64_t{request.level}},
                     {"timeout_seconds", request.timeout.count()},
                     {"nics", base::join(request.nics, ",")}};
  if (request.level > 1) record.settings["time_seconds"] = request.time.count();
  if (const auto since = settings.duration("since")) record.settings["since_seconds"] = since->count();
  if (const auto path = settings.text("expect")) health::store_expectations(record, *path);

  const std::string path = settings.text("output").value_or("");
  std::optional<base::OutputFile> file;
  if (!path.empty()) file = session::open_output(settings, path);
  if (file) record.settings["results_file"] = std::filesystem::absolute(path).string();
  session::SummaryOutput summary(settings, path);
  session::Destination expectations(settings, "write-expect", path);
  session::Destination prometheus(settings, "prometheus", path, [](std::string_view start) {
    return start.starts_with(output::kPrometheusStart);
  });

  measure(request, record);
  const record::Diagnosis diagnosis = features.diagnose(record);
  const base::ExitStatus status = status_of(record, diagnosis);
  const bool stdout_taken =
      session::json_takes_stdout(settings) || expectations.takes_stdout() || prometheus.takes_stdout();
  const bool verbose =
      settings.flag("verbose").value_or(false) && (!stdout_taken || session::json_takes_stdout(settings));
  const std::string line = base::printable(diagnosis.headline) + "\n";
  if (!verbose) stdout_taken ? static_cast<void>(std::fputs(line.c_str(), stderr)) : session::print_out(line);
  try {
    summary.write(features, record, diagnosis, path, verbose);
    if (file) file->write(record::encode(record, &diagnosis));
    const record::Figures figures = features.figures(record, diagnosis);
    const auto tables = record::tables_of(diagnosis);
    if (prometheus.wanted())
      prometheus.write(output::prometheus(record, {tables.begin(), tables.end()}, figures));
    if (expectations.wanted()) expectations.write(health::expectations_text(record, diagnosis, figures));
  } catch (const base::Error& error) {
    if (status == base::ExitStatus::ok) throw;
    session::print_error(error.what());
  }
  return status;
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup what{
      "What to check",
      {{"level", "1|2|3",
        "Choose how deep the check goes. 1 only asks the driver and the kernel, takes seconds, and is safe "
        "beside a running job. 2 also measures the GPUs that are free, and the RDMA ports. 3 also tests the "
        "GPUs' memory and holds them at full power. Default 1."},
       health::expect_option(),
       {"nics", "LIST",
        "Require these ports to be up, as in mlx5_0,mlx5_1. Default: the RDMA ports that carry compute "
        "traffic."},
       {"since", "DURATION",
        "Fail the node for a fatal Xid in the kernel's log that is at most this old. An older one only warns. "
        "Default 2h."},
       {"time", "DURATION",
        "Take at most this long at level 2 or 3. Default: 45s at level 2, and 5m at level 3."},
       {"timeout", "DURATION",
        "Fail a GPU or NIC that does not answer for this long. Default 30s, and 2m for the driver's start "
        "where nvidia-persistenced does not run."},
       {"config", "FILE",
        "Read options from this file, as lines of 'name = value' or as YAML. Options on the command line "
        "override the file."}}};
  const options::OptionGroup written{
      "What to write",
      {{"verbose", "", "Print every GPU, port, rate and finding, and not just one line."},
       {"output", "FILE.h5", "Write the results to this HDF5 file. Default: no file."},
       {"prometheus", "FILE", "Write the results to this file in Prometheus' text format."},
       health::write_expect_option()}};
  return {
      .command =
          {.name = "check",
           .summary = "Check every GPU and NIC of this node, in a Slurm prolog, epilog or health check",
           .operands = {},
           .examples = {"stallmap check --expect /etc/stallmap/nodes.conf",
                        "stallmap check --level 2 --write-expect nodes.conf",
                        "stallmap check --level 3 --verbose --output gpu017.h5"},
           .groups = {what, written, {"Summary options", session::summary_options()}},
           .notes =
               {"By default it prints one line and writes no file. The exit status is 0 if the node passed, 1",
                "if it failed, and 2 if it could not be tested."}},
      .offline = run_check,
      .on_each_node = true,
      .judge = diagnose_check,
      .judges_gpu_health = true,
      .printer = {check_text},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::check

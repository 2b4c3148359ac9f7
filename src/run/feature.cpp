#include <fmt/format.h>

#include "base/text.hpp"
#include "run/job.hpp"
#include "run/judge.hpp"
#include "run/run.hpp"
#include "run/watched_job.hpp"
#include "session/job_settings.hpp"
#include "session/summary_output.hpp"
#include "workload/model.hpp"
#include "workload/options.hpp"

namespace stallmap::run {
namespace {

/// Collective. Only rank 0 gets it. No output may take the place of an input or of another.
std::optional<base::OutputFile> open_workload_file(world::World& world, const options::Settings& settings) {
  std::optional<base::OutputFile> file;
  world.on_root([&] {
    for (const auto& [written, other] : {std::pair("output", "from"),
                                         {"json", "from"},
                                         {"write-workload", "from"},
                                         {"write-workload", "output"},
                                         {"write-workload", "json"}}) {
      if (settings.has(written) && settings.has(other) &&
          base::same_file(settings.text(written).value(), settings.text(other).value()))
        throw base::UsageError(fmt::format("--{} is the file of --{}; give it another name", written, other));
    }
    using IfItExists = base::OutputFile::IfItExists;
    if (const auto path = settings.text("write-workload"))
      file.emplace(*path, session::may_replace(settings) ? IfItExists::replace : IfItExists::refuse,
                   "--write-workload");
    return std::string();
  });
  return file;
}

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  workload::Request request =
      workload::read_request(session, settings, workload::DataUse::read, read_watched_job(session, settings));
  const std::size_t method =
      settings.choice("read-method", {"auto", "direct", "evict", "cached", "buffered"}).value_or(0);
  const std::size_t engine = settings.choice("read-engine", data::names_of(data::engines())).value_or(0);
  request.reading = {.method = static_cast<data::ReadMethod>(method), .engine = data::engines()[engine]};
  if (request.loop && request.reading.method == data::ReadMethod::automatic)
    request.reading.method = data::ReadMethod::buffered;
  if (request.reading.method == data::ReadMethod::buffered && request.reading.engine->read_depth > 1)
    throw base::UsageError(fmt::format(
        "buffered reads come one at a time, so --read-engine {} needs --read-method direct or evict",
        request.reading.engine->name));
  // One that cannot be had is refused now, in a dry run too.
  data::make_read_engine(*request.reading.engine);
  request.device = session::device_wish(settings);
  request.saturate = settings.flag("saturate").value_or(false);
  record::Attributes& stored = session.record().settings;
  if (const auto observed = settings.parsed("observed-rate", base::parse_amount))
    stored["observed_samples_per_s"] = *observed;
  stored.insert({{"read_method", base::lower_case(settings.text("read-method").value_or("auto"))},
                 {"read_engine", request.reading.engine->name},
                 {"saturate", std::int64_t{request.saturate ? 1 : 0}}});
  return std::make_unique<RunJob>(session, std::move(request), open_workload_file(session.world(), settings));
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup watched{"A watched job",
                                     {{"from", "WATCHED.h5",
                                       "Take the whole workload from the results of stallmap watch or import "
                                       "trace. Options that you give override it."},
                                      {"write-workload", "FILE.yaml",
                                       "Also write the workload to this file, without its folders, for use "
                                       "with --workload. It works with --dry-run too."}}};
  const options::OptionGroup method{
      "Method",
      {session::device_option(),
       {"read-method", "auto|direct|evict|buffered|cached",
        "Choose how reads avoid the page cache. direct is direct I/O, and evict drops each file from the cache "
        "first. buffered evicts and then reads in small pieces, as Python does. cached does not avoid the "
        "cache. auto is direct, or evict where the file system refuses that, or buffered with --workers. "
        "Default auto."},
       {"read-engine", base::join(data::names_of(data::engines()), "|"),
        "Make the reads with pread (posix) or with io_uring (uring). Default posix."},
       {"observed-rate", "SAMPLES/S",
        "Give your real job's rate over all ranks. If this run's rate differs by over 15%, it gets no "
        "verdict."},
       {"saturate", "",
        "Read at full speed on more than 16 nodes too. By default such a job reads at most four times as fast "
        "as its GPUs need, to spare shared storage."},
       {"seed", "N",
        "Seed the order of the files and the random crops with this number. Default: a new seed, which is "
        "stored with the results."}}};
  return {
      .command =
          {.name = "run",
           .summary = "Run a stand-in for a training job, and find what limits it and what a fix would gain",
           .operands = {},
           .examples = {"srun --mpi=pmix stallmap run --from watched.h5",
                        "srun --mpi=pmix stallmap run --data /datasets/imagenet --batch-size 256 --step-time "
                        "110ms --workers 8",
                        "mpirun -np 2 --bind-to none stallmap run --time 20s"},
           .groups = {watched, workload::workload_options(), workload::workload_detail_options(),
                      workload::model_options(), workload::loop_options(), method,
                      session::common_options(
                          "Take about this long. The start of NCCL and of a python: stage does not count. "
                          "Default 60s, or long enough for 40 steps if they are slow.")}},
      .make_job = make_job,
      .judge = diagnose_run,
      .evidence = evidence_of,
      .printer = {run_text, add_json},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::run

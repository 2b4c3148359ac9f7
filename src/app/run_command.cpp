#include <climits>

#include "app/job_settings.hpp"
#include "app/measure.hpp"
#include "app/workload.hpp"
#include "pipeline/run_job.hpp"

namespace stallmap::app {
namespace {

constexpr int kMostThreads = 1024;

std::vector<std::string> read_methods() {
  return {"auto", "direct", "evict"};
}

pipeline::Request read_request(const formats::Settings& settings) {
  pipeline::Request request;
  request.data = settings.text("data").value_or("");
  request.batch_size = static_cast<std::size_t>(settings.integer("batch-size", 1, kLargestBatch).value());
  request.step_time = settings.duration("step-time").value();
  request.gradient_size = settings.size("gradient-size").value();
  request.overlap = settings.flag("overlap").value();
  request.prep =
      settings.parsed("prep", [](const std::string& name) { return prep::stage_kind(name).name; }).value_or("");
  request.read_threads = static_cast<int>(settings.integer("read-threads", 1, kMostThreads).value());
  request.prefetch = static_cast<std::size_t>(settings.integer("prefetch", 1, 1024).value());
  request.prep_threads = settings.integer("prep-threads", 1, kMostThreads);
  request.read_method = static_cast<io::ReadMethod>(settings.choice("read-method", read_methods()).value_or(0));
  request.device = device_wish(settings);
  request.time = settings.duration("time");
  request.seed = static_cast<std::uint64_t>(settings.integer("seed", 0, INT_MAX).value_or(0));
  request.saturate = settings.flag("saturate").value_or(false);
  return request;
}

std::unique_ptr<probe::Job> make_job(probe::Session& session, const formats::Settings& given) {
  const formats::Settings settings = with_workload(session.world(), given);
  pipeline::Request request = read_request(settings);
  if (!settings.has("seed")) {
    // The same files in the same order would be in a file server's cache from the last run.
    request.seed =
        static_cast<std::uint64_t>(session.world().max(static_cast<double>(std::time(nullptr) % INT_MAX)));
  }
  request.sample_work = read_sample_work(settings, session.record().settings);
  request.step_time_given = step_time_given(settings);
  if (const auto observed = settings.parsed("observed-rate", core::parse_amount))
    session.record().settings["observed_samples_per_s"] = *observed;
  const auto whole = [](auto value) { return static_cast<std::int64_t>(value); };
  session.record().settings.insert(
      {{"workload", settings.text("workload").value()},
       {"data", request.data},
       {"batch_size", whole(request.batch_size)},
       {"step_seconds", request.step_time.count()},
       {"gradient_bytes", whole(request.gradient_size)},
       {"overlap", whole(request.overlap)},
       {"read_threads", whole(request.read_threads)},
       {"prefetch", whole(request.prefetch)},
       {"read_method", read_methods().at(static_cast<std::size_t>(request.read_method))},
       {"seed", whole(request.seed)},
       {"saturate", whole(request.saturate)}});
  return std::make_unique<pipeline::RunJob>(session, std::move(request));
}

}  // namespace

Command run_command() {
  const OptionGroup method{
      "Method",
      {device_option(),
       {"read-method", "auto|direct|evict",
        "How reads avoid the page cache. auto (the default) is direct I/O, or eviction where that is refused"},
       {"observed-rate", "SAMPLES/S",
        "Your real job's rate over all ranks. If this run's differs by over 15%, it says so first"},
       {"saturate", "",
        "Read flat out on over 16 nodes too, where F otherwise stops at four times the GPUs' demand"},
       {"seed", "N", "Fixes the order of the files and the crops (default: a new one, which is stored)"}}};
  return {
      .name = "run",
      .summary = "Find what limits a training job, on which host, and what a fix would gain",
      .operands = {},
      .examples = {"srun --mpi=pmix stallmap run --data /datasets/imagenet --batch-size 256 --step-time 110ms",
                   "mpirun -np 2 --bind-to none stallmap run --time 20s"},
      .groups = {workload_options(), method,
                 common_options(
                     "The time for the whole command (default 60s, or longer if the steps are slow)")},
      .make_job = make_job};
}

}  // namespace stallmap::app

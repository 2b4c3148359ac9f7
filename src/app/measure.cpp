#include <algorithm>
#include <ctime>

#include "app/program.hpp"
#include "options/command_line.hpp"
#include "options/text_file.hpp"
#include "session/feature.hpp"
#include "session/job.hpp"
#include "session/job_settings.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"
#include "site/site.hpp"
#include "world/environment.hpp"
#include "world/mpi_part.hpp"
#include "world/mpi_start.hpp"

namespace stallmap::app {

namespace {

constexpr base::Seconds kUsualTimeout = std::chrono::seconds(60);

constexpr base::Seconds kUsualNcclTimeout = std::chrono::minutes(10);

base::Seconds timeout_of(const options::Command& command, const options::Settings& settings) {
  if (const auto seconds = settings.integer("timeout-seconds", 0, 1'000'000'000); seconds > 0)
    return base::Seconds(*seconds);
  // In nccl-tests, --timeout is the long form of -T.
  if (command.find("timeout-seconds") != nullptr && options::number_in(settings.text("timeout").value_or(""))) {
    const std::int64_t seconds = settings.integer("timeout", 0, 1'000'000'000).value_or(0);
    return seconds > 0 ? base::Seconds(seconds) : kUsualTimeout;
  }
  return settings
      .parsed("timeout",
              [](const std::string& text) {
                const base::Seconds timeout = base::parse_duration(text);
                if (timeout.count() < 1)
                  throw base::UsageError("under 1s, a busy node would pass for a hung one");
                return timeout;
              })
      .value_or(kUsualTimeout);
}

/// The time-out for the start of MPI. A bad option can be reported just once only
/// after that start.
base::Seconds time_to_start(const session::Feature& feature, const std::vector<std::string>& arguments) {
  // Starting takes a few seconds on a healthy cluster.
  constexpr base::Seconds kLeastToStart = std::chrono::seconds(10);
  try {
    options::Settings settings;
    settings.add(options::parse_command_line(feature.command, arguments));
    return std::max(timeout_of(feature.command, settings), kLeastToStart);
  } catch (const base::UsageError&) {
    return kUsualTimeout;
  }
}

/// A node can lack what the others have, and without MPI it cannot tell rank 0. So each node speaks for itself.
void load_mpi() {
  try {
    world::uses_mpi();
  } catch (const base::UsageError& error) {
    const world::Launch launch = world::Launch::detect();
    if (launch.tasks == 1) throw;
    const std::string message = world::host_name() + ": " + error.what();
    if (launch.task != 0 && launch.local_task == 0) session::print_error(message);
    throw base::UsageError(message);
  }
}

class Measurement {
 public:
  Measurement(const session::Feature& feature, world::World& world, base::TimePoint started)
      : feature_(&feature), world_(&world), session_(world, started, features()) {}

  base::ExitStatus run(const std::vector<std::string>& words) {
    world_->on_last_resort([this](const world::JobError& failure) {
      session_.end(failure);
      session::print_error(failure.what());
      return world_->is_root() ? conclude(failure.status()) : failure.status();
    });
    std::optional<base::Error> error;
    try {
      world_->agree("starting", [&] {
        begin(words);
        if (!dry_run_) return job_->run();
        for (record::Finding& finding : job_->dry_run()) extra_findings_.push_back(std::move(finding));
      });
    } catch (const world::JobError& failure) {
      session_.note_blame(failure);
      error = failure;
    }
    if (!error) error = session_.late_error();
    session_.end(error);
    job_.reset();
    // The diagnosis and the last save take time in proportion to the ranks.
    world_->set_timeout(world_->timeout() + base::Seconds(world_->size() / 500.0));
    if (error && world_->speaks()) session::print_error(error->what());
    const base::ExitStatus status = error ? error->status() : base::ExitStatus::ok;
    return world_->is_root() ? conclude(status) : status;
  }

 private:
  void begin(const std::vector<std::string>& words) {
    const std::time_t started = std::time(nullptr);
    record::RunRecord& record = session_.record();
    session::stamp(record, feature_->command.name, started);
    record.command_line = options::shell_line(words);
    record.environment = world::recorded_environment();
    record.environment.merge(world::describe_mpi());

    const options::Settings settings =
        session::read_job_settings(*world_, features(), feature_->command, {words.begin() + 2, words.end()});
    world_->set_timeout(timeout_of(feature_->command, settings));
    world_->set_nccl_timeout(std::max<base::Seconds>(
        settings.duration("nccl-timeout").value_or(std::max(kUsualNcclTimeout, world_->timeout())),
        std::chrono::seconds(1)));
    dry_run_ = settings.flag("dry-run").value_or(false);
    record.settings["timeout_seconds"] = world_->timeout().count();
    record.settings["dry_run"] = std::int64_t{dry_run_ ? 1 : 0};
    if (const auto path = settings.text("topology"))
      session::on_root_with_files(
          session_, [settings, path](record::RunRecord& into) { site::store_topology(into, *path, settings); });
    job_ = feature_->make_job(session_, settings);
    world_->on_root([&] {
      open_outputs(settings, started);
      return std::string();
    });
  }

  void open_outputs(const options::Settings& settings, std::time_t started) {
    const std::string path = session::output_path(settings, started);
    summary_ = session::SummaryOutput(settings, path);
    session_.print_with([this](const std::string& lines) { summary_.print_early(lines); });
    try {
      const base::OutputFile file = session::open_output(settings, path);
      if (!dry_run_) session_.save_to(file);
    } catch (const base::UsageError& error) {
      if (!dry_run_) throw;
      extra_findings_ = session::refusal("output_unusable", error.what());
    }
  }

  /// Rank 0. Whatever cannot be written, the rest still is.
  base::ExitStatus conclude(base::ExitStatus status) {
    if (status == base::ExitStatus::usage) {
      session_.discard_file();
      return status;
    }
    const auto attempt = [&](const std::function<void()>& part) {
      try {
        part();
      } catch (const std::exception& error) {
        if (session_.record().error.find(error.what()) == std::string::npos) session::print_error(error.what());
        if (status == base::ExitStatus::ok) status = base::ExitStatus::failed;
      }
    };
    record::Diagnosis diagnosis;
    attempt([&] { diagnosis = features().diagnose(session_.record()); });
    diagnosis.findings.insert(diagnosis.findings.end(), extra_findings_.begin(), extra_findings_.end());
    attempt([&] { session_.save(diagnosis); });
    attempt([&] { summary_.write(features(), session_.record(), diagnosis, session_.saved_path()); });
    return status == base::ExitStatus::ok && feature_->fails_on_findings ? session::exit_status(diagnosis)
                                                                         : status;
  }

  const session::Feature* feature_;
  world::World* world_;
  session::Session session_;
  std::unique_ptr<session::Job> job_;
  session::SummaryOutput summary_;
  std::vector<record::Finding> extra_findings_;
  bool dry_run_ = false;
};

}  // namespace

base::ExitStatus measure(const session::Feature& feature, const std::vector<std::string>& words) {
  const base::TimePoint started = base::now();
  const base::Seconds timeout = time_to_start(feature, {words.begin() + 2, words.end()});
  load_mpi();
  world::World world(timeout, feature.times_mpi);
  if (feature.avoids_dead_paths) world.avoid_dead_paths();
  const base::ExitStatus status = Measurement(feature, world, started).run(words);
  return world.leave(status);
}

}  // namespace stallmap::app

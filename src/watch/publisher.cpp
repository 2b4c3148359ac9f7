#include "watch/publisher.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <utility>

#include "base/text.hpp"
#include "output/text.hpp"
#include "record/schema.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"
#include "watch/join.hpp"
#include "watch/workplace.hpp"
#include "world/mpi_start.hpp"

namespace stallmap::watch {
namespace {

/// A join takes at most this share of one core.
constexpr double kJoinShare = 0.003;
constexpr int kMostNames = 100;

std::string name_part(const char* name) {
  std::string text = base::environment_variable(name).value_or("");
  std::erase_if(text, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return text;
}

/// What the launcher's tasks share, and a requeued job keeps. MPICH's launcher gives nothing.
std::string launch_name(const world::Launch& launch) {
  const std::string job = name_part("SLURM_JOB_ID");
  if (launch.launcher == "srun") return job + "." + name_part("SLURM_STEP_ID");
  const std::string space = launch.launcher == "mpirun" ? name_part("PMIX_NAMESPACE") : "";
  return job.empty() || space.empty() ? space : job + "." + space;
}

bool was_requeued() {
  return std::atoi(name_part("SLURM_RESTART_COUNT").c_str()) > 0;  // NOLINT(cert-err34-c): 0 for none will do
}

std::string numbered(const std::filesystem::path& path, int number) {
  if (number == 1) return path;
  return path.parent_path() / fmt::format("{}-{}{}", path.stem().string(), number, path.extension().string());
}

}  // namespace

base::Seconds last_wait(const options::Settings& settings) {
  return settings.duration("timeout").value_or(base::Seconds(20));
}

Publisher::Publisher(const session::Features& features, const options::Settings& settings)
    : features_(&features), settings_(&settings) {}

Publisher::Role Publisher::role_of(const Collector& collector) const {
  const world::Launch& launch = collector.launch();
  const std::string slurm_job = name_part("SLURM_JOB_ID");
  Role role{.job = launch_name(launch), .joins = launch.task == 0};
  bool shared = launch.tasks > 1 && !role.job.empty();
  if (!shared && !collector.meeting_place().empty()) {
    role = {.job = (slurm_job.empty() ? "" : slurm_job + ".") + collector.meeting_place(),
            .joins = collector.has_rank(0)};
    shared = true;
  }
  role.joins = role.joins || took_over_;
  if (role.job.empty()) role.job = slurm_job;
  role.path = settings_->has("output") || role.job.empty()
                  ? session::output_path(*settings_, collector.started())
                  : fmt::format("stallmap-watch-{}.h5", role.job);
  if (shared)
    role.parts = {.path = role.path + ".parts",
                  .prefix = fmt::format("{}_{}_", role.job, name_part("SLURM_RESTART_COUNT"))};
  return role;
}

std::string Publisher::part_name(const Collector& collector) {
  return fmt::format("{}_{}_{}", world::host_name(), collector.launch().task, ::getpid());
}

void Publisher::complain(const std::string& problem) {
  if (!std::exchange(complained_, true)) say(problem + ". The job goes on.");
}

record::RunRecord Publisher::write_part(Collector& collector, const Role& role,
                                        std::optional<int> exit_status) {
  record::RunRecord part = collector.part(exit_status);
  part.settings["job"] = role.job;
  try {
    if (role.parts) role.parts->write(part_name(collector), part, exit_status.has_value());
  } catch (const base::Error& error) {
    complain(error.what());
  }
  return part;
}

/// A requeued job goes on with the file that it had, which may have had to take another name. So does a
/// wrapper that takes over.
void Publisher::choose_file(const Role& role) {
  if (std::exchange(looked_for_earlier_, true) || !(was_requeued() || took_over_)) return;
  for (int number = 1; number <= kMostNames && ::access(numbered(role.path, number).c_str(), F_OK) == 0;
       ++number) {
    try {
      const record::RunRecord earlier = features_->load(numbered(role.path, number));
      const std::string job = record::text_of(earlier.settings, "job");
      const bool is_ours = took_over_ ? job == role.job && !is_whole(earlier)
                                      : job.substr(0, job.find('.')) == name_part("SLURM_JOB_ID");
      if (earlier.command != "watch" || !is_ours) continue;
      earlier_ = attempts_of(earlier);
      continued_path_ = numbered(role.path, number);
      return;
    } catch (const base::Error&) {
      continue;
    }
  }
}

record::RunRecord Publisher::joined(const Role& role, record::RunRecord own) {
  choose_file(role);
  std::optional<record::RunRecord> record = role.parts ? join(*role.parts, earlier_) : std::nullopt;
  if (!record) {
    std::vector<record::RunRecord> alone;
    alone.push_back(std::move(own));
    record = join(std::move(alone), earlier_);
  }
  earlier_ = attempts_of(*record);
  return std::move(*record);
}

std::string Publisher::save(const Role& role, const record::RunRecord& record,
                            const record::Diagnosis& diagnosis) {
  using IfItExists = base::OutputFile::IfItExists;
  const bool has_steps = record.ranks.rows() > 0 || record.find_probe(hang::kHangProbe) != nullptr;
  // An attempt that took no step must not blank the one before it.
  if (!has_steps && (file_ || !continued_path_.empty() || !settings_->has("output")))
    return file_ ? file_->path() : continued_path_;
  try {
    const bool replaces =
        !continued_path_.empty() || (settings_->has("output") && session::may_replace(*settings_));
    const bool is_first = !file_ || !file_->written();
    if (!file_) {
      file_.emplace(continued_path_.empty() ? role.path : continued_path_,
                    replaces ? IfItExists::replace : IfItExists::choose_another_name, "--output");
    }
    const std::string wanted = file_->path();
    file_->write(record::encode(record, &diagnosis));
    if (is_first && file_->path() != wanted && settings_->has("output"))
      say(fmt::format("{} exists, so the results go to {}; --replace would replace it", role.path,
                      file_->path()));
    return file_->path();
  } catch (const base::Error& error) {
    complain(error.what());
    return "";
  }
}

void Publisher::update(Collector& collector, bool urgent) {
  if (!collector.settled()) return;
  const Role role = role_of(collector);
  const bool joins_now = role.joins && (base::now() >= next_join_ || (urgent && !role.parts) || !file_);
  if (!role.parts && !joins_now) return;
  record::RunRecord own = write_part(collector, role, std::nullopt);
  if (!joins_now) return;
  const base::Stopwatch cost;
  const record::RunRecord record = joined(role, std::move(own));
  save(role, record, features_->diagnose(record));
  next_join_ = base::now() + cost.cpu() / kJoinShare;
}

void Publisher::publish_now(Collector& collector) {
  took_over_ = took_over_ || (!role_of(collector).joins && !collector.has_rank(0));
  const Role role = role_of(collector);
  record::RunRecord own = write_part(collector, role, std::nullopt);
  if (!role.joins) return;
  const record::RunRecord record = joined(role, std::move(own));
  save(role, record, features_->diagnose(record));
}

void Publisher::end_attempt(Collector& collector) {
  next_join_ = base::now();
  update(collector, true);
}

void Publisher::finish(Collector& collector, JobLink& link) {
  const Role role = role_of(collector);
  const record::RunRecord own = write_part(collector, role, link.exit_status());
  if (!role.joins) return;
  const base::TimePoint deadline = base::now() + last_wait(*settings_);
  record::RunRecord record;
  for (std::size_t ended = 0, joined_at = 0;;
       link.sleep(base::Seconds(0.05 + 1e-4 * static_cast<double>(ended)))) {
    ended = role.parts ? role.parts->ended() : 0;
    const bool gives_up = ended == 0 || base::now() > deadline || link.hurried();
    // Where no launcher counts the wrappers, only a join tells whether all are there.
    if (!gives_up && (ended == joined_at || ended < static_cast<std::size_t>(collector.launch().tasks)))
      continue;
    joined_at = ended;
    record = joined(role, own);
    if (gives_up || is_whole(record)) break;
  }
  const record::Diagnosis diagnosis = features_->diagnose(record);
  const std::string path = save(role, record, diagnosis);
  if (role.parts && is_whole(record) && (!path.empty() || record.ranks.rows() == 0))
    role.parts->remove(role.job + "_");
  const std::string text = output::text_summary(features_->printer(record), record, diagnosis, path);
  if (record.ranks.rows() == 0) {
    say(diagnosis.verdict.value().text + ". " + diagnosis.verdict.value().advice);
  } else {
    static_cast<void>(std::fputs(("\n" + text).c_str(), stderr));
  }
  try {
    session::SummaryOutput(*settings_, path).write(*features_, record, diagnosis, path, false);
  } catch (const base::Error& error) {
    say(error.what());
  }
}

}  // namespace stallmap::watch

#include "watch/hangs/alarm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "hang/judge.hpp"
#include "hang/judge/thresholds.hpp"
#include "hang/judge/waits.hpp"
#include "watch/workplace.hpp"

namespace stallmap::watch {
namespace {

using base::Seconds;

constexpr Seconds kUsualLimit(300);
constexpr Seconds kNcclTimeout(600);
constexpr Seconds kLeastLimit(4);
/// A pause of a kind that takes long may last this many limits, up to this share of the time-out.
constexpr double kPauseLimits = 4;
constexpr double kPauseShare = 0.85;
constexpr int kChecksInLimit = 10;
constexpr int kChecksForAnswer = 5;
constexpr Seconds kLeastPatience(3);
constexpr Seconds kTimeToEnd(10);

/// The stacks of victims would be most of a large job's file.
void drop_most_stacks(hang::Scene& scene) {
  constexpr std::size_t kMostStacks = 32;
  std::set<std::int64_t> kept;
  for (const hang::Origin& origin : hang::origins_of(scene)) {
    for (const int rank : origin.ranks) {
      if (kept.size() < kMostStacks) kept.insert(rank);
    }
  }
  for (hang::StillRow& row : scene.ranks) {
    if (kept.size() < kMostStacks) kept.insert(row.rank);
    if (!kept.contains(row.rank)) row.stack = row.worker_stack = "";
  }
  std::ranges::sort(scene.groups, {}, &hang::MembersRow::group);
  const auto alike = [](const auto& one, const auto& other) { return one.group == other.group; };
  scene.groups.erase(std::unique(scene.groups.begin(), scene.groups.end(), alike), scene.groups.end());
}

}  // namespace

Alarm::Alarm(const options::Settings& settings)
    : enabled_(settings.text("hang-after") != "never"),
      ends_job_(settings.flag("end-on-hang").value_or(false)) {
  if (enabled_) given_ = settings.duration("hang-after");
  if (given_ && *given_ < kLeastLimit) throw base::UsageError("--hang-after must be 4s at least");
  if (!enabled_ && ends_job_) throw base::UsageError("--end-on-hang does not go with --hang-after never");
}

Seconds Alarm::limit(const Stillness& stillness) const {
  const Seconds usual =
      stillness.timeout() > Seconds(0) ? std::min(kUsualLimit, stillness.timeout() / 2) : kUsualLimit;
  return std::max({given_.value_or(usual), kLeastLimit, 1.5 * longest_pause_});
}

bool Alarm::is_hang(const hang::Scene& scene, const Stillness& stillness) const {
  Seconds still(INFINITY);
  for (const hang::StillRow& row : scene.ranks) {
    if (row.state == hang::state::kRunning || row.state == hang::state::kStopped)
      still = std::min(still, Seconds(row.still_seconds));
  }
  const Seconds usual = limit(stillness);
  if (still < usual) return false;
  Seconds timeout = stillness.timeout() > Seconds(0) ? stillness.timeout() : kNcclTimeout;
  // A further group does not take the first one's.
  for (const hang::OpenCallRow& call : scene.calls) {
    if (call.retired == 0 && call.timeout_seconds > 0)
      timeout = std::min(timeout, Seconds(call.timeout_seconds));
  }
  const Seconds patient =
      usual < timeout ? std::min(kPauseLimits * usual, kPauseShare * timeout) : kPauseLimits * usual;
  const std::vector<hang::Origin> origins = hang::origins_of(scene);
  // One origin that has no excuse is enough.
  return std::ranges::any_of(origins, [&](const hang::Origin& origin) {
    const bool may_be_anyone = origin.cause == hang::Cause::unknown;
    if (origin.cause != hang::Cause::stuck && origin.cause != hang::Cause::storage && !may_be_anyone)
      return true;
    return std::ranges::none_of(scene.ranks, [&](const hang::StillRow& row) {
      if (!may_be_anyone && !std::ranges::binary_search(origin.ranks, row.rank)) return false;
      const bool busy = row.busy_cpus > hang::hang_threshold::kBusyCpus;
      if (busy && (row.doing == "compilation" || (row.doing == "start" && !origin.call))) return true;
      const bool takes_long = row.doing == "compilation" || row.doing == "checkpoint" ||
                              row.doing == "evaluation" || row.doing == "start" || busy;
      return takes_long && still < patient;
    });
  });
}

std::optional<hang::Scene> Alarm::whole_scene(const Stillness& stillness,
                                              const std::optional<PartsFolder>& folder,
                                              const std::string& part_name) {
  const Seconds usual = limit(stillness);
  const bool suspects = stillness.seconds() >= usual / 2;
  if (!folder || stillness.world_size() < 2) return suspects ? std::optional(stillness.scene()) : std::nullopt;
  if (notes_.were_asked_for(*folder)) {
    answers_owed_ = kChecksForAnswer;
  } else if (suspects) {
    notes_.ask(*folder);
  }
  if (!suspects) notes_.forget();
  if (!suspects && answers_owed_ == 0) return std::nullopt;
  answers_owed_ = std::max(answers_owed_ - 1, 0);
  hang::Scene own = stillness.scene();
  notes_.write(*folder, stillness.first_rank(), part_name, own);
  if (!suspects || Notes::told(*folder) != Notes::Told::no) return std::nullopt;
  return notes_.gather(*folder, std::move(own), stillness.world_size(),
                       std::max(kLeastPatience, usual * kChecksForAnswer / kChecksInLimit));
}

void Alarm::tell(hang::Scene scene, Collector& collector, Publisher& publisher) {
  const Stillness& stillness = collector.stillness();
  std::ranges::sort(scene.ranks, {}, &hang::StillRow::rank);
  drop_most_stacks(scene);
  told_ = {.steps = stillness.steps(),
           .generation = stillness.generation(),
           .still_since = base::now() - stillness.seconds()};
  record::RunRecord record;
  scene.store(record.probe(hang::kHangProbe));
  record::Diagnosis diagnosis;
  std::string text = hang::add_hang(record, diagnosis);
  for (const record::Finding& finding : diagnosis.findings) text += "\n" + finding.text;
  collector.hang = std::move(scene);
  // The output's file system may be what hangs, so this comes before the save.
  say(fmt::format("nothing has moved for {}. {}\n{}\n{}", base::format_duration(stillness.seconds()), text,
                  hang::stacks_text(diagnosis),
                  ends_job_ ? "It is being ended." : "It is left running; --end-on-hang would end it."));
  publisher.publish_now(collector);
}

void Alarm::take_back(Collector& collector, Publisher& publisher) {
  const Told told = std::exchange(told_, std::nullopt).value();
  if (const auto folder = publisher.parts(collector)) Notes::tell(*folder, Notes::Told::no);
  // A hang that a restart has ended was one all the same.
  if (collector.stillness().generation() != told.generation) return;
  longest_pause_ = base::now() - told.still_since;
  collector.hang.reset();
  say(fmt::format("that was no hang: the job has gone on after a pause of up to {}",
                  base::format_duration(longest_pause_)));
  publisher.publish_now(collector);
}

void Alarm::end_job(const Stillness& stillness, const JobLink& link) {
  if (!kill_at_) {
    kill_at_ = base::now() + kTimeToEnd;
    ::kill(link.job(), SIGTERM);
    for (const pid_t process : stillness.processes()) ::kill(process, SIGCONT);
  } else if (base::now() > *kill_at_) {
    ::kill(link.job(), SIGKILL);
  }
}

void Alarm::check(Collector& collector, Publisher& publisher, const JobLink& link) {
  if (!enabled_) return;
  Stillness& stillness = collector.stillness();
  stillness.listen();
  if (kill_at_) return end_job(stillness, link);
  if (told_ && (stillness.steps() > told_->steps + 1 || stillness.generation() != told_->generation))
    take_back(collector, publisher);
  if (stillness.empty() || base::now() < next_check_) return;
  next_check_ = base::now() + limit(stillness) / kChecksInLimit;
  stillness.examine(limit(stillness) / 2);
  const std::optional<PartsFolder> folder = publisher.parts(collector);
  try {
    std::optional<hang::Scene> scene = whole_scene(stillness, folder, Publisher::part_name(collector));
    if (scene && !told_ && is_hang(*scene, stillness)) {
      tell(std::move(*scene), collector, publisher);
      if (folder) Notes::tell(*folder, ends_job_ ? Notes::Told::and_ends : Notes::Told::yes);
    }
  } catch (const base::Error& error) {
    publisher.complain(error.what());
  }
  const bool told_to_end =
      folder && stillness.seconds() >= limit(stillness) / 2 && Notes::told(*folder) == Notes::Told::and_ends;
  if (ends_job_ && (told_ || told_to_end)) end_job(stillness, link);
}

void Alarm::conclude(Collector& collector, const JobLink& link) {
  if (told_ && !kill_at_ && link.exit_status() == 0) {
    collector.hang.reset();
    say("that was no hang: the job has come to its end");
  }
  if (!kill_at_) return;
  // A launcher that was killed leaves its ranks behind.
  for (const pid_t process : collector.stillness().processes()) ::kill(process, SIGKILL);
}

}  // namespace stallmap::watch

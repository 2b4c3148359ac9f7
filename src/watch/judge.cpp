#include "watch/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "attribution/attribution.hpp"
#include "attribution/rows.hpp"
#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "collectives/transport/judge.hpp"
#include "hang/judge.hpp"
#include "watch/judge/causes.hpp"
#include "watch/judge/changes.hpp"
#include "watch/judge/evidence.hpp"
#include "watch/judge/network.hpp"
#include "watch/judge/summary.hpp"
#include "watch/judge/thresholds.hpp"

namespace stallmap::watch {
namespace {

using record::Finding;
using record::Severity;

void add_faults(const std::vector<WrapperRow>& wrappers, std::vector<Finding>& findings) {
  std::map<std::string, std::vector<std::string>> hosts;
  for (const WrapperRow& wrapper : wrappers) {
    if (!wrapper.fault.empty()) hosts[wrapper.fault].push_back(wrapper.host);
  }
  for (const auto& [fault, where] : hosts) {
    findings.push_back(
        {.kind = "recorder_stopped",
         .severity = Severity::warn,
         .text = fmt::format("The recorder stopped in a process on {} ({}), which was not seen from then on.",
                             base::host_list(where), fault)});
  }
}

/// The first command that ended badly. A signal by which a person or a scheduler stops a job is no failure.
std::optional<WrapperRow> failed_command(const record::RunRecord& record) {
  constexpr std::array kStops{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
  for (const WrapperRow& wrapper : record::stored_rows<WrapperRow>(record, kJobProbe, "wrappers")) {
    if (wrapper.exit_status > 0 && std::ranges::count(kStops, wrapper.exit_status - 128) == 0) return wrapper;
  }
  return std::nullopt;
}

std::string advice_without_steps(const std::optional<WrapperRow>& failed) {
  if (!failed)
    return "Check that the command trains with PyTorch and reaches optimizer.step(), or let it run for longer.";
  if (failed->exit_status == 126 || failed->exit_status == 127)
    return "Check the command's name. A script needs its interpreter, as in: stallmap watch -- python train.py";
  return fmt::format("The command ended with status {} before any; its own output may say why.",
                     failed->exit_status);
}

void lead_with_failure(const WrapperRow& failed, std::int64_t steps, record::Diagnosis& diagnosis) {
  diagnosis.headline = fmt::format("The job failed after {}: its command on {} ended with status {}.",
                                   base::counted(steps, "step"), failed.host, failed.exit_status);
  diagnosis.next_step =
      failed.exit_status == 128 + SIGKILL
          ? "It was killed, so look in its log and the scheduler's for a limit on its memory or its time."
          : "Find the error in the job's own output or log, and put that right first.";
}

void add_missing(const record::RunRecord& record, const std::vector<int>& ranks,
                 std::vector<Finding>& findings) {
  if (ranks.empty()) return;
  const std::string folder = record::text_of(record.settings, "parts_folder");
  findings.push_back(
      {.kind = "missing_ranks",
       .severity = Severity::warn,
       .text = fmt::format(
           "The latest steps of {} did not arrive. Rates are those of the other ranks alone, and a wait that "
           "all of "
           "those share is charged to no cause.{}",
           base::rank_list(ranks),
           folder.empty()
               ? ""
               : fmt::format(" If the nodes do not share the output's folder, copy each one's {} into the one "
                             "beside the results, and run stallmap report on those.",
                             folder)),
       .figures = {{"ranks", static_cast<double>(ranks.size())}}});
}

void add_notes(const record::RunRecord& record, const Selection& selection, std::vector<Finding>& findings) {
  const TrainerRow& first = selection.all_trainers.front();
  if (first.loader.empty()) {
    findings.push_back({.kind = "no_loader",
                        .text = "No DataLoader was seen on the training thread, so the time between the passes "
                                "has no known cause. "
                                "stallmap_marks.data() marks the wait for a batch."});
  }
  const auto groups = record::stored_rows<GroupRow>(record, kJobProbe, "process_groups");
  const bool scheduled = selection.dependencies && !selection.dependencies->linked.empty();
  if (!scheduled && std::ranges::any_of(groups, [&](const GroupRow& group) {
        return group.size > 1 && group.size < first.world_size;
      })) {
    findings.push_back({.kind = "several_groups",
                        .text = "The job has process groups of some of its ranks. If those work on the same "
                                "batch, as in tensor or "
                                "pipeline parallelism, each sample is counted once for each of them."});
  }
  const bool uses_nccl = std::ranges::any_of(
      groups, [](const GroupRow& group) { return group.backend.find("nccl") != std::string::npos; });
  if (uses_nccl && first.world_size > 1 && record.find_probe("transport") == nullptr) {
    findings.push_back({.kind = "transport_unknown",
                        .text = "NCCL's log was not seen, so a fall-back to sockets would not show. Leave "
                                "NCCL_DEBUG unset, or set it "
                                "to INFO with an NCCL_DEBUG_FILE."});
  }
  if (const auto attempts = record::stored_rows<AttemptRow>(record, kJobProbe, "attempts");
      attempts.size() > 1) {
    findings.push_back(
        {.kind = "restarted",
         .text =
             fmt::format("The job was started {} times, and this is the verdict on the last.", attempts.size()),
         .figures = {{"attempts", static_cast<double>(attempts.size())}}});
  }
}

/// What each stage would allow by itself, at its slowest rank.
void add_stage_rates(const attribution::Timeline& timeline, record::Diagnosis& diagnosis) {
  using record::Resource;
  const auto rate = [&](const auto& seconds_of) {
    return timeline.job_rate(base::maximum(base::each(timeline.job.value().ranks, seconds_of)));
  };
  const auto workers = [](const attribution::JobRank& rank) {
    return static_cast<double>(std::max<std::size_t>(rank.workers, 1));
  };
  diagnosis.alone[Resource::storage].samples_per_s =
      rate([&](const auto& rank) { return rank.mean.fetch.storage / workers(rank); });
  diagnosis.alone[Resource::cpu].samples_per_s =
      rate([&](const auto& rank) { return (rank.mean.fetch.cpu + rank.mean.fetch.queue) / workers(rank); });
  if (timeline.job.value().doubt_about_compute.empty())
    diagnosis.alone[Resource::gpu].samples_per_s =
        timeline.job_rate(base::maximum(base::each(timeline.means, &record::StepCosts::compute_seconds)));
}

/// For ranks that need not keep pace with each other.
double summed_rate(const History& history) {
  double rate = 0;
  for (const auto& entry : history.ranks) {
    const Costs sum = sum_of(entry.second);
    rate += sum.samples / (sum.step_seconds - sum.evaluation_seconds - sum.compile_seconds);
  }
  return rate > 0 ? rate : NAN;
}

}  // namespace

std::optional<attribution::Evidence> evidence_of(const record::RunRecord& record) {
  const Selection selection(record);
  if (selection.all_trainers.empty() || selection.obstacle()) return std::nullopt;
  return evidence_from(record, selection);
}

record::Diagnosis diagnose(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  diagnosis.thresholds = watch_threshold::all();
  diagnosis.thresholds.merge(link_thresholds());
  add_faults(record::stored_rows<WrapperRow>(record, kJobProbe, "wrappers"), diagnosis.findings);
  Selection selection(record);
  diagnosis.tables = {{"apart", record::to_table(std::vector<ApartRow>{})},
                      {"changes", record::to_table(selection.changes)},
                      {"judged", record::to_table(std::vector<JudgedRow>{})}};
  diagnosis.headline = hang::add_hang(record, diagnosis);
  diagnosis.tables["parallelism"] = record::to_table(std::vector<attribution::ParallelismRow>{});
  diagnosis.tables["stages"] = record::to_table(std::vector<attribution::StageRow>{});
  diagnosis.single_rows = {"judged", "parallelism"};
  const std::optional<WrapperRow> failed = failed_command(record);
  if (selection.all_trainers.empty()) {
    diagnosis.verdict = {
        .limit = {}, .also = {}, .text = "no steps were seen", .advice = advice_without_steps(failed)};
    return diagnosis;
  }
  if (failed && diagnosis.headline.empty())
    lead_with_failure(*failed, selection.all_trainers.front().steps, diagnosis);
  diagnosis.tables["apart"] = record::to_table(time_apart(selection.history));
  const bool on_gpus = selection.all_trainers.front().device == "cuda";
  for (const TrendRow& change : selection.changes)
    diagnosis.findings.push_back(change_finding(change, on_gpus));
  if (!selection.sampled) {
    add_missing(record, selection.missing, diagnosis.findings);
    add_notes(record, selection, diagnosis.findings);
  }
  transport::add_transports(record, record::text_of(record.environment, "NCCL_NET") == "Socket", diagnosis);
  const auto add_causes = [&](const std::vector<int>& named) {
    diagnosis.details["causes"] = record::to_table(causes_over_time(selection.history, named, on_gpus));
  };
  if (auto obstacle = selection.obstacle()) {
    add_causes({});
    diagnosis.verdict = std::move(obstacle);
    diagnosis.end_to_end = summed_rate(selection.history);
    return diagnosis;
  }

  const attribution::Evidence evidence = evidence_from(record, selection);
  diagnosis.tables["judged"] =
      record::to_table(std::vector{JudgedRow{.first_step = selection.first_step,
                                             .last_step = selection.last_step,
                                             .steps = evidence.timeline.steps_taken,
                                             .steps_taken = selection.trainers.front().steps,
                                             .step_seconds = evidence.timeline.whole_step()}});
  if (launch_bound(selection)) {
    diagnosis.findings.push_back(
        {.kind = "launch_bound",
         .text =
             "In most steps the GPU had finished the backward pass as soon as it was launched, so Python or a "
             "synchronisation inside the pass sets its pace.",
         .part = record::Part::settings});
  }
  selection.steps = {};
  attribution::attribute(evidence, diagnosis);
  add_causes(diagnosis.verdict.value().limit.ranks);
  add_stage_rates(evidence.timeline, diagnosis);
  return diagnosis;
}

}  // namespace stallmap::watch
